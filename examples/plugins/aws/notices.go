package provider

import (
	"time"

	"cloudplug.dev/sdk"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// spotWarning is how long EC2 waits after it has marked an instance.
const spotWarning = 2 * time.Minute

// ListNotices reads the status of spot requests. Taking EventBridge's warnings from a queue would be a write.
func (p Provider) ListNotices() (notices []sdk.Notice, err error) {
	in := &ec2.DescribeSpotInstanceRequestsInput{Filters: filter("state", "active"), MaxResults: aws.Int32(1000)}
	requests, err := pages(p.ec2().DescribeSpotInstanceRequests, in, &in.NextToken,
		func(out *ec2.DescribeSpotInstanceRequestsOutput) ([]types.SpotInstanceRequest, *string) {
			return out.SpotInstanceRequests, out.NextToken
		})
	for _, request := range requests {
		if request.Status == nil {
			continue
		}
		code := aws.ToString(request.Status.Code)
		if code != "marked-for-termination" && code != "marked-for-stop" {
			continue
		}
		id := providerID(aws.ToString(request.LaunchedAvailabilityZone), aws.ToString(request.InstanceId))
		notice := sdk.Notice{ProviderID: id, Kind: sdk.Reclaim, Code: code}
		if marked := request.Status.UpdateTime; marked != nil {
			notice.Deadline = marked.Add(spotWarning)
		}
		notices = append(notices, notice)
	}
	return notices, err
}
