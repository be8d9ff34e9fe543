package provider

import (
	"slices"
	"strconv"
	"time"

	"cloudplug.dev/sdk"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func (p Provider) ListInstanceTypes(parameters sdk.Parameters) ([]sdk.InstanceType, error) {
	c, err := classOf(parameters)
	if err != nil {
		return nil, err
	}
	infos, err := p.typesFor(c)
	return sdk.Map(infos, func(info types.InstanceTypeInfo) sdk.InstanceType {
		return sdk.InstanceType{Name: string(info.InstanceType), Shape: p.shape(info, c.DiskGiB)}
	}), err
}

func (p Provider) ListOfferings(parameters sdk.Parameters) ([]sdk.Offering, error) {
	c, err := classOf(parameters)
	if err != nil {
		return nil, err
	}
	infos, err := p.typesFor(c)
	if err != nil || len(infos) == 0 {
		return nil, err
	}
	names := sdk.Map(infos, func(info types.InstanceTypeInfo) string { return string(info.InstanceType) })
	subnets, err := p.subnets(c)
	if err != nil {
		return nil, err
	}
	placements, err := p.placements(names)
	if err != nil {
		return nil, err
	}
	spotPrices, err := p.spotPrices(names)
	if err != nil {
		return nil, err
	}
	// AWS does not publish its stock. The host learns of a stock-out from a create.
	var offerings []sdk.Offering
	for _, at := range placements {
		if subnets[at.Zone] == "" {
			continue
		}
		onDemand := sdk.Offering{Placement: at, Available: true}
		if price, ok := p.HourlyPrices[at.InstanceType]; ok {
			onDemand.HourlyPrice = &price
		}
		offerings = append(offerings, onDemand)
		if price, ok := spotPrices[at]; ok {
			at.CapacityType = sdk.Spot
			offerings = append(offerings, sdk.Offering{Placement: at, HourlyPrice: &price, Available: true})
		}
	}
	return offerings, nil
}

// typesFor gives those of the config that can run the class's image.
func (p Provider) typesFor(c class) ([]types.InstanceTypeInfo, error) {
	infos, err := p.describeTypes(p.InstanceTypes...)
	if err != nil || len(infos) == 0 || c.ImageID == "" {
		return infos, err
	}
	image, err := p.image(c.ImageID)
	return slices.DeleteFunc(infos, func(info types.InstanceTypeInfo) bool { return !supports(info, image.Architecture) }), err
}

func (p Provider) describeTypes(names ...string) ([]types.InstanceTypeInfo, error) {
	// With no names, EC2 would list every type.
	if len(names) == 0 {
		return nil, nil
	}
	in := &ec2.DescribeInstanceTypesInput{InstanceTypes: instanceTypes(names)}
	return pages(p.ec2().DescribeInstanceTypes, in, &in.NextToken,
		func(out *ec2.DescribeInstanceTypesOutput) ([]types.InstanceTypeInfo, *string) {
			return out.InstanceTypes, out.NextToken
		})
}

func (p Provider) placements(names []string) ([]sdk.Placement, error) {
	in := &ec2.DescribeInstanceTypeOfferingsInput{
		LocationType: types.LocationTypeAvailabilityZone,
		Filters:      filter("instance-type", names...),
	}
	offerings, err := pages(p.ec2().DescribeInstanceTypeOfferings, in, &in.NextToken,
		func(out *ec2.DescribeInstanceTypeOfferingsOutput) ([]types.InstanceTypeOffering, *string) {
			return out.InstanceTypeOfferings, out.NextToken
		})
	return sdk.Map(offerings, func(o types.InstanceTypeOffering) sdk.Placement {
		return sdk.Placement{InstanceType: string(o.InstanceType), Zone: aws.ToString(o.Location)}
	}), err
}

func (p Provider) spotPrices(names []string) (map[sdk.Placement]float64, error) {
	in := &ec2.DescribeSpotPriceHistoryInput{
		InstanceTypes:       instanceTypes(names),
		ProductDescriptions: []string{"Linux/UNIX"},
		StartTime:           aws.Time(sdk.Now()),
	}
	history, err := pages(p.ec2().DescribeSpotPriceHistory, in, &in.NextToken,
		func(out *ec2.DescribeSpotPriceHistoryOutput) ([]types.SpotPrice, *string) {
			return out.SpotPriceHistory, out.NextToken
		})
	slices.SortFunc(history, func(a, b types.SpotPrice) int {
		return aws.ToTime(a.Timestamp).Compare(aws.ToTime(b.Timestamp))
	})
	latest := map[sdk.Placement]float64{}
	for _, entry := range history {
		if price, err := strconv.ParseFloat(aws.ToString(entry.SpotPrice), 64); err == nil {
			latest[sdk.Placement{InstanceType: string(entry.InstanceType), Zone: aws.ToString(entry.AvailabilityZone)}] = price
		}
	}
	return latest, err
}

// subnets gives one for each zone. It is always the same one, since a repeated create must be the same request.
func (p Provider) subnets(c class) (map[string]string, error) {
	in := &ec2.DescribeSubnetsInput{SubnetIds: c.SubnetIDs}
	if len(c.SubnetIDs) == 0 {
		in.Filters = filter("default-for-az", "true")
	}
	found, err := pages(p.ec2().DescribeSubnets, in, &in.NextToken,
		func(out *ec2.DescribeSubnetsOutput) ([]types.Subnet, *string) { return out.Subnets, out.NextToken })
	byZone := map[string]string{}
	for _, subnet := range found {
		zone := aws.ToString(subnet.AvailabilityZone)
		byZone[zone] = max(byZone[zone], aws.ToString(subnet.SubnetId))
	}
	return byZone, err
}

type image struct {
	Architecture types.ArchitectureType
	RootDevice   string
}

func (p Provider) image(id string) (image, error) {
	return sdk.Memo("image/"+id, time.Hour, func() (image, error) {
		out, err := p.ec2().DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{id}})
		if err != nil {
			return image{}, classify(err)
		}
		if len(out.Images) == 0 {
			return image{}, sdk.Invalid.Errorf("NoImage", "%s is not in %s; change the NodeClass's imageId", id, p.Region)
		}
		return image{types.ArchitectureType(out.Images[0].Architecture), aws.ToString(out.Images[0].RootDeviceName)}, nil
	})
}

func instanceTypes(names []string) []types.InstanceType {
	return sdk.Map(names, func(name string) types.InstanceType { return types.InstanceType(name) })
}
