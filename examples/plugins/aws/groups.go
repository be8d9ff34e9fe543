package provider

import (
	"maps"
	"slices"
	"strings"

	"cloudplug.dev/sdk"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

func (p Provider) ListGroups() ([]sdk.Group, error) {
	// With no filter, AWS would list every group of the account.
	if len(p.GroupTags) == 0 {
		return nil, nil
	}
	filters := sdk.Map(slices.Sorted(maps.Keys(p.GroupTags)), func(key string) types.Filter {
		return types.Filter{Name: aws.String("tag:" + key), Values: []string{p.GroupTags[key]}}
	})
	found, err := p.describeGroups(&autoscaling.DescribeAutoScalingGroupsInput{Filters: filters, MaxRecords: aws.Int32(100)})
	if err != nil {
		return nil, err
	}
	var groups []sdk.Group
	for _, asg := range found {
		group, err := p.record(asg)
		if err != nil {
			return nil, err
		}
		groups = append(groups, group)
	}
	return groups, nil
}

func (p Provider) GetGroup(name string) (sdk.Group, error) {
	asg, err := p.describeGroup(name)
	if err != nil {
		return sdk.Group{}, err
	}
	return p.record(asg)
}

func (p Provider) ListMembers(group sdk.Group) ([]sdk.Machine, error) {
	asg, err := p.describeGroup(group.ID)
	return sdk.Map(asg.Instances, member), err
}

func (p Provider) Resize(group sdk.Group, size int) (sdk.Progress, error) {
	if _, err := p.unchanged(group); err != nil {
		return sdk.Done, err
	}
	in := &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &group.ID, DesiredCapacity: aws.Int32(int32(size))}
	_, err := p.autoScaling().SetDesiredCapacity(ctx, in)
	return sdk.Done, classify(err)
}

func (p Provider) RemoveMembers(group sdk.Group, members []sdk.Machine) (sdk.Progress, error) {
	asg, err := p.unchanged(group)
	if err != nil {
		return sdk.Done, err
	}
	// The request names no group, and would lower the target again for an instance that is already leaving.
	staying := slices.DeleteFunc(sdk.Map(asg.Instances, member), func(m sdk.Machine) bool { return m.State == sdk.Deleting })
	for _, m := range members {
		if !slices.Contains(sdk.IDs(staying), m.ID) {
			return sdk.Done, sdk.Conflict.Errorf("NotAMember", "%s is leaving %s, or is not in it", m.ID, group.Name)
		}
	}
	for removed, m := range members {
		in := &autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &m.ID, ShouldDecrementDesiredCapacity: aws.Bool(true)}
		if _, err := p.autoScaling().TerminateInstanceInAutoScalingGroup(ctx, in); err != nil {
			failure := sdk.FailureOf(classify(err))
			// Any other kind would promise that nothing has changed.
			if removed > 0 {
				failure.Kind = sdk.Transient
			}
			return sdk.Done, &failure
		}
	}
	return sdk.Done, nil
}

// unchanged is as near as AWS comes to a conditional write. Another writer can still get in after it.
func (p Provider) unchanged(group sdk.Group) (types.AutoScalingGroup, error) {
	asg, err := p.describeGroup(group.ID)
	if err != nil {
		return asg, err
	}
	return asg, group.ExpectSize(int(aws.ToInt32(asg.DesiredCapacity)))
}

func (p Provider) describeGroups(in *autoscaling.DescribeAutoScalingGroupsInput) ([]types.AutoScalingGroup, error) {
	return pages(p.autoScaling().DescribeAutoScalingGroups, in, &in.NextToken,
		func(out *autoscaling.DescribeAutoScalingGroupsOutput) ([]types.AutoScalingGroup, *string) {
			return out.AutoScalingGroups, out.NextToken
		})
}

// describeGroup refuses a group that the config does not select.
func (p Provider) describeGroup(name string) (asg types.AutoScalingGroup, err error) {
	found, err := p.describeGroups(&autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})
	if err != nil {
		return asg, err
	}
	i := slices.IndexFunc(found, func(it types.AutoScalingGroup) bool { return aws.ToString(it.AutoScalingGroupName) == name })
	if i < 0 {
		return asg, sdk.NotFound.Errorf("NoSuchGroup", "%s has no Auto Scaling group %s", p.Region, name)
	}
	tags, selected := groupTags(found[i]), len(p.GroupTags) > 0
	for key, wanted := range p.GroupTags {
		value, tagged := tags[key]
		selected = selected && tagged && value == wanted
	}
	if !selected {
		return asg, sdk.Invalid.Errorf("NotSelected", "%s does not have the config's groupTags", name)
	}
	return found[i], nil
}

func (p Provider) record(asg types.AutoScalingGroup) (sdk.Group, error) {
	name := aws.ToString(asg.AutoScalingGroupName)
	placement, err := p.placementOf(asg)
	// One group that is set up wrongly must not hide the others.
	if failure := sdk.FailureOf(err); failure.Kind == sdk.Invalid && !sdk.NotGranted(err) {
		return sdk.Group{Name: name, ID: name, Unreadable: true, Frozen: failure.Message}, nil
	}
	target := int(aws.ToInt32(asg.DesiredCapacity))
	unsettled := func(it types.Instance) bool { return it.LifecycleState != types.LifecycleStateInService }
	return sdk.Group{
		Name:       name,
		ID:         name,
		Placement:  placement,
		MinSize:    aws.Int(int(aws.ToInt32(asg.MinSize))),
		MaxSize:    aws.Int(int(aws.ToInt32(asg.MaxSize))),
		TargetSize: target,
		Busy:       len(asg.Instances) != target || slices.ContainsFunc(asg.Instances, unsettled),
		Frozen:     frozen(asg),
		Details:    templateTags(asg),
	}, err
}

// frozen says why the group's desired capacity is not a count of its members.
func frozen(asg types.AutoScalingGroup) string {
	weighted := func(it types.LaunchTemplateOverrides) bool {
		return it.WeightedCapacity != nil && *it.WeightedCapacity != "1"
	}
	switch unit := aws.ToString(asg.DesiredCapacityType); {
	case aws.ToString(asg.Status) != "":
		return "its status is " + *asg.Status
	case unit != "" && unit != "units" || slices.ContainsFunc(overrides(asg), weighted):
		return "its capacity is weighted"
	case slices.ContainsFunc(asg.Instances, func(it types.Instance) bool { return member(it).State == sdk.Stopped }):
		return "an instance is on standby or being detached"
	}
	return ""
}

func member(instance types.Instance) sdk.Machine {
	id := aws.ToString(instance.InstanceId)
	m := sdk.Machine{ID: id, ProviderID: providerID(aws.ToString(instance.AvailabilityZone), id)}
	switch state := string(instance.LifecycleState); {
	case state == "InService":
		m.State = sdk.Running
	case strings.HasPrefix(state, "Terminat"):
		m.State = sdk.Deleting
	case strings.HasSuffix(state, "Standby") || strings.HasPrefix(state, "Detach"):
		m.State = sdk.Stopped
	}
	return m
}

func groupTags(asg types.AutoScalingGroup) sdk.Labels {
	tags := sdk.Labels{}
	for _, tag := range asg.Tags {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}
