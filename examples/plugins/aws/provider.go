// Package provider is an example provider for AWS, on the vendor's own SDK. It has never run against AWS.
package provider

import (
	"encoding/json"
	"slices"
	"time"

	"cloudplug.dev/sdk"
)

const example = `config:
  region: eu-west-1
  instanceTypes: [m5.large, m5.xlarge]
egress:
  - url: https://ec2.eu-west-1.amazonaws.com/
    actions: [Describe*, RunInstances, TerminateInstances]
    credential: {scheme: aws, secret: aws-keys}
`

// Provider is the config.
type Provider struct {
	Region        string             `json:"region" pattern:"^[a-z]+(-[a-z]+)+-[0-9]+$"`
	InstanceTypes []string           `json:"instanceTypes,omitempty" description:"Up to 100 types to sell as single machines"`
	HourlyPrices  map[string]float64 `json:"hourlyPrices,omitempty" description:"On-demand prices in USD, by type"`
	GroupTags     sdk.Labels         `json:"groupTags,omitempty" description:"Serve the Auto Scaling groups that have all of these tags"`
	Endpoint      string             `json:"endpoint,omitempty" description:"One origin in place of those of EC2 and Auto Scaling"`
}

// class is a NodeClass's parameters.
type class struct {
	ImageID          string   `json:"imageId,omitempty" pattern:"^ami-" description:"Needed to buy a machine"`
	SubnetIDs        []string `json:"subnetIds,omitempty" pattern:"^subnet-" description:"By default, those of the default VPC"`
	SecurityGroupIDs []string `json:"securityGroupIds,omitempty" pattern:"^sg-"`
	InstanceProfile  string   `json:"instanceProfile,omitempty" description:"The name of the machines' IAM instance profile"`
	DiskGiB          int      `json:"diskGib,omitempty" minimum:"1" maximum:"16384" description:"By default, 20"`
}

func classOf(parameters sdk.Parameters) (class, error) {
	c := class{DiskGiB: defaultDiskGiB}
	err := parameters.Decode(&c)
	return c, err
}

func (Provider) Describe() sdk.Info {
	return sdk.Info{Name: "aws", Version: "0.1.0", Example: example, Parameters: class{}}
}

func (p Provider) Probe() (sdk.Traits, error) {
	// EC2's reads are eventually consistent, and AWS names no bound.
	traits := sdk.Traits{Currency: "USD", Settle: 30 * time.Second}
	for _, service := range p.services() {
		for _, action := range service.writes {
			write := sdk.HTTPRequest{Method: "POST", URL: p.origin(service.name) + "/", Body: []byte("Action=" + action)}
			write.Header = sdk.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
			traits.SampleWrites = append(traits.SampleWrites, write)
		}
	}
	if _, err := p.ListMachines(); err != nil {
		return traits, err
	}
	_, err := p.ListGroups()
	return traits, err
}

// service has the actions that this config needs of one API.
type service struct {
	name          string
	reads, writes []string
}

func (p Provider) services() []service {
	ec2 := service{name: "ec2", reads: []string{"DescribeInstances", "DescribeInstanceTypes", "DescribeSpotInstanceRequests"}}
	if len(p.InstanceTypes) > 0 {
		ec2.reads = append(ec2.reads, "DescribeImages", "DescribeInstanceTypeOfferings", "DescribeSpotPriceHistory", "DescribeSubnets")
		ec2.writes = []string{"RunInstances", "TerminateInstances"}
	}
	if len(p.GroupTags) == 0 {
		return []service{ec2}
	}
	ec2.reads = append(ec2.reads, "DescribeLaunchTemplateVersions")
	return []service{ec2, {
		name:   "autoscaling",
		reads:  []string{"DescribeAutoScalingGroups"},
		writes: []string{"SetDesiredCapacity", "TerminateInstanceInAutoScalingGroup"},
	}}
}

func (p Provider) RequiredGrants() (string, error) {
	grants := sdk.Map(p.services(), func(s service) sdk.Fields {
		credential := sdk.Fields{"scheme": "aws", "secret": "aws-keys"}
		return sdk.Fields{"url": p.origin(s.name) + "/", "actions": slices.Concat(s.reads, s.writes), "credential": credential}
	})
	text, err := json.Marshal(sdk.Fields{"egress": grants})
	return string(text), err
}
