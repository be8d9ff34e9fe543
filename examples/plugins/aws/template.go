package provider

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"cloudplug.dev/sdk"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Cluster Autoscaler's tags, which say what a group's user data gives its Nodes.
const (
	labelTag = "k8s.io/cluster-autoscaler/node-template/label/"
	taintTag = "k8s.io/cluster-autoscaler/node-template/taint/"
)

func (p Provider) Template(group sdk.Group) (sdk.Shape, error) {
	infos, err := p.describeTypes(group.Placement.InstanceType)
	if err != nil || len(infos) == 0 {
		return sdk.Shape{}, cmp.Or(err, sdk.Invalid.Errorf("UnknownType", "EC2 does not know the type of %s", group.Name))
	}
	shape := p.shape(infos[0], defaultDiskGiB)
	if group.Placement.Zone != "" {
		shape.Labels[sdk.ZoneLabel] = group.Placement.Zone
	}
	for _, tag := range slices.Sorted(maps.Keys(group.Details)) {
		if key, ok := strings.CutPrefix(tag, labelTag); ok {
			shape.Labels[key] = group.Details[tag]
		} else if key, ok := strings.CutPrefix(tag, taintTag); ok {
			value, effect, _ := strings.Cut(group.Details[tag], ":")
			if !slices.Contains([]sdk.Effect{sdk.NoSchedule, sdk.PreferNoSchedule, sdk.NoExecute}, sdk.Effect(effect)) {
				return shape, sdk.Invalid.Errorf("BadTaint", "the tag %s of %s must be VALUE:EFFECT", tag, group.Name)
			}
			shape.Taints = append(shape.Taints, sdk.Taint{Key: key, Value: value, Effect: sdk.Effect(effect)})
		}
	}
	return shape, nil
}

func templateTags(asg types.AutoScalingGroup) sdk.Labels {
	tags := groupTags(asg)
	maps.DeleteFunc(tags, func(key, _ string) bool {
		return !strings.HasPrefix(key, labelTag) && !strings.HasPrefix(key, taintTag)
	})
	return tags
}

// placementOf gives what a group buys. Of a mix of types, the first stands for all.
func (p Provider) placementOf(asg types.AutoScalingGroup) (at sdk.Placement, err error) {
	template := asg.LaunchTemplate
	if mix := asg.MixedInstancesPolicy; mix != nil && mix.LaunchTemplate != nil {
		template = mix.LaunchTemplate.LaunchTemplateSpecification
	}
	if template == nil {
		return at, sdk.Invalid.Errorf("NoLaunchTemplate", "it has no launch template")
	}
	if at, err = p.launchTemplate(aws.ToString(template.LaunchTemplateId), aws.ToString(template.Version)); err != nil {
		return at, err
	}
	if mix := overrides(asg); len(mix) > 0 {
		at.InstanceType = aws.ToString(mix[0].InstanceType)
	}
	if isAllSpot(asg.MixedInstancesPolicy) {
		at.CapacityType = sdk.Spot
	}
	if len(asg.AvailabilityZones) == 1 {
		at.Zone = asg.AvailabilityZones[0]
	}
	if at.InstanceType == "" {
		return at, sdk.Invalid.Errorf("NoInstanceType", "neither it nor its launch template names an instance type")
	}
	return at, nil
}

func overrides(asg types.AutoScalingGroup) []types.LaunchTemplateOverrides {
	if mix := asg.MixedInstancesPolicy; mix != nil && mix.LaunchTemplate != nil {
		return mix.LaunchTemplate.Overrides
	}
	return nil
}

func isAllSpot(mix *types.MixedInstancesPolicy) bool {
	if mix == nil || mix.InstancesDistribution == nil {
		return false
	}
	base, share := mix.InstancesDistribution.OnDemandBaseCapacity, mix.InstancesDistribution.OnDemandPercentageAboveBaseCapacity
	return aws.ToInt32(base) == 0 && share != nil && *share == 0
}

func (p Provider) launchTemplate(id, version string) (sdk.Placement, error) {
	version = cmp.Or(version, "$Default")
	return sdk.Memo("template/"+id+"/"+version, 5*time.Minute, func() (at sdk.Placement, err error) {
		in := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: &id, Versions: []string{version}}
		out, err := p.ec2().DescribeLaunchTemplateVersions(ctx, in)
		if err != nil {
			return at, classify(err)
		}
		if len(out.LaunchTemplateVersions) == 0 || out.LaunchTemplateVersions[0].LaunchTemplateData == nil {
			return at, sdk.Invalid.Errorf("NoLaunchTemplate", "its launch template %s has no version %s", id, version)
		}
		data := out.LaunchTemplateVersions[0].LaunchTemplateData
		at.InstanceType = string(data.InstanceType)
		if data.InstanceMarketOptions != nil && data.InstanceMarketOptions.MarketType == ec2types.MarketTypeSpot {
			at.CapacityType = sdk.Spot
		}
		return at, nil
	})
}
