package adapter

import (
	"fmt"

	"cloudplug.dev/sdk"

	"provider/bindings/catalog"
	"provider/bindings/types"
	"provider/bindings/wit"
)

var _ sdk.Catalog = (*provider)(nil)

func ListInstanceTypes(parameters string) types.Outcome[[]catalog.InstanceType] {
	list := func(p *provider) ([]sdk.InstanceType, error) { return p.ListInstanceTypes(sdk.Parameters(parameters)) }
	return call(list, each(func(t sdk.InstanceType) catalog.InstanceType {
		return catalog.InstanceType{Name: t.Name, Shape: fromShape(t.Shape)}
	}))
}

func ListOfferings(parameters string) types.Outcome[[]catalog.Offering] {
	list := func(p *provider) ([]sdk.Offering, error) { return p.ListOfferings(sdk.Parameters(parameters)) }
	return call(list, each(fromOffering))
}

func fromOffering(o sdk.Offering) catalog.Offering {
	offering := catalog.Offering{
		Placement:          fromPlacement(o.Placement),
		Labels:             fromMap(o.Labels),
		PricePending:       o.PricePending,
		Available:          o.Available,
		ProvisionTimeoutMs: unlessZero(milliseconds(o.ProvisionTimeout)),
	}
	if o.Labels == nil && o.Placement.Zone != "" {
		offering.Labels = wit.Pairs(sdk.ZoneLabel, o.Placement.Zone)
	}
	if o.HourlyPrice != nil {
		offering.HourlyPrice = wit.Some(*o.HourlyPrice)
	}
	for i, t := range o.Taints {
		taint := fmt.Sprintf("%s=%s:%s", t.Key, t.Value, t.Effect)
		offering.Extra = append(offering.Extra, wit.Pairs(fmt.Sprint("taint/", i), taint)...)
	}
	return offering
}
