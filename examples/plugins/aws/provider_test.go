package provider

import (
	"bytes"
	"fmt"
	"net/http"
	"testing"

	"cloudplug.dev/sdk"
	"cloudplug.dev/sdk/fake"
)

// These tests are for answers that moto never gives.

type answer struct {
	status int
	body   string
}

// serve answers by action.
func serve(t *testing.T, answers map[string]answer) *fake.Host[Provider] {
	host := fake.New[Provider](t, `{"region": "eu-west-1", "groupTags": {"cluster": "ours"}}`)
	host.IsRead = func(r sdk.HTTPRequest) bool { return bytes.Contains(r.Body, []byte("Action=Describe")) }
	host.Handle("POST /", func(w http.ResponseWriter, r *http.Request) {
		found := answers[r.FormValue("Action")]
		w.WriteHeader(found.status)
		fmt.Fprint(w, found.body)
	})
	return host
}

func ok(action, xml string) answer {
	return answer{200, fmt.Sprintf("<%sResponse>%s</%[1]sResponse>", action, xml)}
}

func TestARefusedCreateIsSentOnceAndClassified(t *testing.T) {
	for _, c := range []struct {
		status int
		code   string
		kind   sdk.Kind
	}{
		{500, "InsufficientInstanceCapacity", sdk.InsufficientCapacity},
		{503, "RequestLimitExceeded", sdk.Throttled},
		{400, "VcpuLimitExceeded", sdk.Quota},
		{403, "UnauthorizedOperation", sdk.Unauthorized},
		{400, "IdempotentParameterMismatch", sdk.Transient},
		{500, "InternalError", sdk.Transient},
	} {
		refusal := "<Response><Errors><Error><Code>" + c.code + "</Code></Error></Errors><RequestID>r1</RequestID></Response>"
		host := serve(t, map[string]answer{
			"DescribeInstances": ok("DescribeInstances", ""),
			"DescribeImages":    ok("DescribeImages", "<imagesSet><item/></imagesSet>"),
			"DescribeSubnets": ok("DescribeSubnets",
				"<subnetSet><item><subnetId>subnet-1</subnetId><availabilityZone>a</availabilityZone></item></subnetSet>"),
			"RunInstances": {c.status, refusal},
		})
		launch := sdk.Launch{
			Key: "k1", IdempotencyToken: "token1", Parameters: `{"imageId": "ami-1"}`,
			Placement: sdk.Placement{InstanceType: "m5.large", Zone: "a", CapacityType: sdk.OnDemand},
		}
		var failure sdk.Failure
		_ = host.Write(func(p *Provider) error {
			_, _, err := p.CreateMachine(launch)
			failure = sdk.FailureOf(err)
			return nil
		})
		if failure.Kind != c.kind || failure.Code != c.code || failure.RequestID != "r1" {
			t.Errorf("%s gave %+v", c.code, failure)
		}
		if len(host.Requests) != 4 || !bytes.Contains(host.Requests[3].Body, []byte("ClientToken=token1")) {
			t.Errorf("%s: sent %s", c.code, host.Requests)
		}
	}
}

func TestAnAnswerThatIsNotAWSsIsNoEmptyList(t *testing.T) {
	for _, body := range []string{"", "<html></html>", "<DescribeInstancesResponse><reservationSet>"} {
		host := serve(t, map[string]answer{"DescribeInstances": {200, body}})
		if _, err := host.ListMachines(); sdk.FailureOf(err).Kind != sdk.Transient {
			t.Errorf("%q gave %v", body, err)
		}
	}
}

func TestOnlyMembersThatStayAreRemoved(t *testing.T) {
	const group = `<DescribeAutoScalingGroupsResult><AutoScalingGroups><member>
		<AutoScalingGroupName>workers</AutoScalingGroupName><DesiredCapacity>1</DesiredCapacity>
		<Tags><member><Key>cluster</Key><Value>ours</Value></member></Tags>
		<Instances>
			<member><InstanceId>i-stays</InstanceId><LifecycleState>InService</LifecycleState></member>
			<member><InstanceId>i-leaves</InstanceId><LifecycleState>Terminating:Wait</LifecycleState></member>
		</Instances>
	</member></AutoScalingGroups></DescribeAutoScalingGroupsResult>`
	for _, id := range []string{"i-leaves", "i-stranger"} {
		host := serve(t, map[string]answer{"DescribeAutoScalingGroups": ok("DescribeAutoScalingGroups", group)})
		_, err := host.RemoveMembers(sdk.Group{ID: "workers", TargetSize: 1}, []sdk.Machine{{ID: "i-stays"}, {ID: id}})
		if sdk.FailureOf(err).Code != "NotAMember" || len(host.Requests) != 1 {
			t.Errorf("%s gave %v after %d requests", id, err, len(host.Requests))
		}
	}
}
