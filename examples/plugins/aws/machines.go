package provider

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"

	"cloudplug.dev/sdk"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

var instanceStates = map[types.InstanceStateName]sdk.State{
	types.InstanceStateNameRunning:      sdk.Running,
	types.InstanceStateNameStopping:     sdk.Stopped,
	types.InstanceStateNameStopped:      sdk.Stopped,
	types.InstanceStateNameShuttingDown: sdk.Deleting,
	types.InstanceStateNameTerminated:   sdk.Deleting,
}

func (p Provider) CreateMachine(launch sdk.Launch) (sdk.Machine, sdk.Progress, error) {
	withKey := func() ([]sdk.Machine, error) { return p.machines(filter("tag:"+sdk.KeyTag, launch.Key)...) }
	if made, found, err := launch.Find(withKey); found || err != nil {
		return made, sdk.Done, err
	}
	order, err := p.order(launch)
	if err != nil {
		return sdk.Machine{}, sdk.Done, err
	}
	out, err := p.ec2().RunInstances(ctx, order)
	if err != nil {
		return sdk.Machine{}, sdk.Done, classify(err)
	}
	if len(out.Instances) != 1 {
		return sdk.Machine{}, sdk.Done, sdk.Transient.Errorf("BadResponse", "EC2 named %d instances", len(out.Instances))
	}
	return machine(out.Instances[0]), sdk.Done, nil
}

func (p Provider) GetMachine(id string) (sdk.Machine, error) {
	found, err := p.instances(&ec2.DescribeInstancesInput{InstanceIds: []string{id}})
	if err != nil {
		return sdk.Machine{}, err
	}
	i := slices.IndexFunc(found, func(it types.Instance) bool { return aws.ToString(it.InstanceId) == id })
	if i < 0 {
		return sdk.Machine{}, sdk.NotFound.Errorf("Terminated", "%s is terminated", id)
	}
	return machine(found[i]), sdk.CheckOwner(id, tagsOf(found[i]))
}

func (p Provider) ListMachines() ([]sdk.Machine, error) { return p.machines() }

func (p Provider) DeleteMachine(id string) (sdk.Progress, error) {
	if found, err := p.GetMachine(id); err != nil || found.State == sdk.Deleting {
		return sdk.Done, err
	}
	_, err := p.ec2().TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{id}})
	return sdk.Done, classify(err)
}

// machines gives this Provider's own.
func (p Provider) machines(filters ...types.Filter) ([]sdk.Machine, error) {
	filters = append(filter("tag:"+sdk.OwnerTag, sdk.Owner()), filters...)
	found, err := p.instances(&ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(1000)})
	return sdk.Map(found, machine), err
}

// instances leaves out the terminated, which EC2 goes on listing for a while.
func (p Provider) instances(in *ec2.DescribeInstancesInput) (live []types.Instance, err error) {
	reservations, err := pages(p.ec2().DescribeInstances, in, &in.NextToken,
		func(out *ec2.DescribeInstancesOutput) ([]types.Reservation, *string) {
			return out.Reservations, out.NextToken
		})
	for _, reservation := range reservations {
		for _, instance := range reservation.Instances {
			if stateOf(instance) != types.InstanceStateNameTerminated {
				live = append(live, instance)
			}
		}
	}
	return live, err
}

// order has no labels or taints: the host puts them on the Node.
func (p Provider) order(launch sdk.Launch) (*ec2.RunInstancesInput, error) {
	c, err := classOf(launch.Parameters)
	if err != nil {
		return nil, err
	}
	at, diskGiB := launch.Placement, *cmp.Or(launch.DiskGiB, &c.DiskGiB)
	switch {
	case c.ImageID == "":
		return nil, sdk.Invalid.Errorf("NoImage", "the NodeClass's parameters have no imageId")
	case diskGiB < 1 || diskGiB > maxDiskGiB:
		return nil, sdk.Invalid.Errorf("DiskSize", "a disk has from 1 to %d GiB, not %d", maxDiskGiB, diskGiB)
	case at.CapacityType != sdk.OnDemand && at.CapacityType != sdk.Spot:
		return nil, sdk.Invalid.Errorf("CapacityType", "this plugin buys on-demand or spot, not %s", at.CapacityType)
	}
	image, err := p.image(c.ImageID)
	if err != nil {
		return nil, err
	}
	subnets, err := p.subnets(c)
	if err != nil {
		return nil, err
	}
	if subnets[at.Zone] == "" {
		return nil, sdk.Invalid.Errorf("NoSubnet", "the NodeClass has no subnet in the zone %q", at.Zone)
	}

	disk := types.EbsBlockDevice{
		VolumeSize:          aws.Int32(int32(diskGiB)),
		VolumeType:          types.VolumeTypeGp3,
		Encrypted:           aws.Bool(true),
		DeleteOnTermination: aws.Bool(true),
	}
	order := &ec2.RunInstancesInput{
		// A new instance may not be listed yet. Then the token keeps EC2 from making a second one.
		ClientToken:         &launch.IdempotencyToken,
		MinCount:            aws.Int32(1),
		MaxCount:            aws.Int32(1),
		ImageId:             &c.ImageID,
		InstanceType:        types.InstanceType(at.InstanceType),
		SubnetId:            aws.String(subnets[at.Zone]),
		SecurityGroupIds:    c.SecurityGroupIDs,
		BlockDeviceMappings: []types.BlockDeviceMapping{{DeviceName: &image.RootDevice, Ebs: &disk}},
		MetadataOptions:     &types.InstanceMetadataOptionsRequest{HttpTokens: types.HttpTokensStateRequired},
		TagSpecifications:   []types.TagSpecification{{ResourceType: types.ResourceTypeInstance, Tags: tagsFor(launch)}},
	}
	if c.InstanceProfile != "" {
		order.IamInstanceProfile = &types.IamInstanceProfileSpecification{Name: &c.InstanceProfile}
	}
	if len(launch.UserData) > 0 {
		order.UserData = aws.String(base64.StdEncoding.EncodeToString(launch.UserData))
	}
	if at.CapacityType == sdk.Spot {
		order.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeSpot}
	}
	return order, nil
}

func tagsFor(launch sdk.Launch) []types.Tag {
	tags := launch.Marks()
	tags["Name"] = launch.Name
	return sdk.Map(slices.Sorted(maps.Keys(tags)), func(key string) types.Tag {
		return types.Tag{Key: &key, Value: aws.String(tags[key])}
	})
}

func tagsOf(instance types.Instance) sdk.Labels {
	tags := sdk.Labels{}
	for _, tag := range instance.Tags {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}

func stateOf(instance types.Instance) types.InstanceStateName {
	return cmp.Or(instance.State, &types.InstanceState{}).Name
}

func machine(instance types.Instance) sdk.Machine {
	id := aws.ToString(instance.InstanceId)
	at := sdk.Placement{
		InstanceType: string(instance.InstanceType),
		Zone:         aws.ToString(cmp.Or(instance.Placement, &types.Placement{}).AvailabilityZone),
	}
	if instance.InstanceLifecycle == types.InstanceLifecycleTypeSpot {
		at.CapacityType = sdk.Spot
	}
	return sdk.Machine{
		ID:         id,
		ProviderID: providerID(at.Zone, id),
		State:      instanceStates[stateOf(instance)],
		Key:        tagsOf(instance)[sdk.KeyTag],
		Placement:  at,
		Image:      aws.ToString(instance.ImageId),
	}
}
