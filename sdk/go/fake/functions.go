package fake

import "cloudplug.dev/sdk"

// Read runs any code as a read function would be run.
func (h *Host[P]) Read(function func(*P) error) error {
	_, err := run(h, reading, func(p *P) (any, error) { return nil, function(p) })
	return err
}

// Write runs any code as a write function would be run.
func (h *Host[P]) Write(function func(*P) error) error {
	_, err := run(h, writing, func(p *P) (any, error) { return nil, function(p) })
	return err
}

// Probe calls the Provider's.
func (h *Host[P]) Probe() (sdk.Traits, error) { return run(h, reading, sdk.Plugin.Probe) }

// Poll calls the Provider's.
func (h *Host[P]) Poll(token string) (sdk.Progress, error) {
	return run(h, reading, func(p *P) (sdk.Progress, error) { return sdk.Poll(p, token) })
}

// ListInstanceTypes calls the Provider's.
func (h *Host[P]) ListInstanceTypes(parameters sdk.Parameters) ([]sdk.InstanceType, error) {
	return runWith(h, reading, parameters, func(p sdk.Catalog) ([]sdk.InstanceType, error) {
		return p.ListInstanceTypes(parameters)
	})
}

// ListOfferings calls the Provider's.
func (h *Host[P]) ListOfferings(parameters sdk.Parameters) ([]sdk.Offering, error) {
	return runWith(h, reading, parameters, func(p sdk.Catalog) ([]sdk.Offering, error) {
		return p.ListOfferings(parameters)
	})
}

// CreateMachine calls the Provider's. An empty capacity type is on-demand.
func (h *Host[P]) CreateMachine(launch sdk.Launch) (sdk.Machine, sdk.Progress, error) {
	if launch.Placement.CapacityType == "" {
		launch.Placement.CapacityType = sdk.OnDemand
	}
	var progress sdk.Progress
	machine, err := runWith(h, writing, launch.Parameters, func(p sdk.Machines) (made sdk.Machine, err error) {
		made, progress, err = p.CreateMachine(launch)
		return made, err
	})
	return machine, progress, err
}

// GetMachine calls the Provider's.
func (h *Host[P]) GetMachine(id string) (sdk.Machine, error) {
	return run(h, reading, func(p sdk.Machines) (sdk.Machine, error) { return p.GetMachine(id) })
}

// ListMachines calls the Provider's.
func (h *Host[P]) ListMachines() ([]sdk.Machine, error) {
	return run(h, reading, sdk.Machines.ListMachines)
}

// DeleteMachine calls the Provider's.
func (h *Host[P]) DeleteMachine(id string) (sdk.Progress, error) {
	return run(h, deleting, func(p sdk.Machines) (sdk.Progress, error) { return p.DeleteMachine(id) })
}

// ListGroups calls the Provider's.
func (h *Host[P]) ListGroups() ([]sdk.Group, error) { return run(h, reading, sdk.Groups.ListGroups) }

// GetGroup calls the Provider's.
func (h *Host[P]) GetGroup(id string) (sdk.Group, error) {
	return run(h, reading, func(p sdk.Groups) (sdk.Group, error) { return p.GetGroup(id) })
}

// ListMembers calls the Provider's.
func (h *Host[P]) ListMembers(group sdk.Group) ([]sdk.Machine, error) {
	return run(h, reading, func(p sdk.Groups) ([]sdk.Machine, error) { return p.ListMembers(group) })
}

// Template calls the Provider's.
func (h *Host[P]) Template(group sdk.Group) (sdk.Shape, error) {
	return run(h, reading, func(p sdk.Groups) (sdk.Shape, error) { return p.Template(group) })
}

// Resize calls the Provider's.
func (h *Host[P]) Resize(group sdk.Group, size int) (sdk.Progress, error) {
	return run(h, writing, func(p sdk.Groups) (sdk.Progress, error) { return p.Resize(group, size) })
}

// RemoveMembers calls the Provider's.
func (h *Host[P]) RemoveMembers(group sdk.Group, members []sdk.Machine) (sdk.Progress, error) {
	return run(h, writing, func(p sdk.Groups) (sdk.Progress, error) { return p.RemoveMembers(group, members) })
}

// CreateGroup calls the Provider's.
func (h *Host[P]) CreateGroup(spec sdk.GroupSpec) (sdk.Progress, error) {
	return runWith(h, writing, spec.Parameters, func(p sdk.GroupAdmin) (sdk.Progress, error) {
		return p.CreateGroup(spec)
	})
}

// DeleteGroup calls the Provider's.
func (h *Host[P]) DeleteGroup(group sdk.Group) (sdk.Progress, error) {
	return run(h, deleting, func(p sdk.GroupAdmin) (sdk.Progress, error) { return p.DeleteGroup(group) })
}

// ListNotices calls the Provider's.
func (h *Host[P]) ListNotices() ([]sdk.Notice, error) {
	return run(h, reading, sdk.Notices.ListNotices)
}

// RequiredGrants calls the Provider's, with no grants.
func (h *Host[P]) RequiredGrants() (string, error) {
	return run(h, ungranted, sdk.Grants.RequiredGrants)
}

// runWith first holds a NodeClass's parameters to the plugin's schema.
func runWith[I, P, T any](h *Host[P], mode mode, parameters sdk.Parameters, function func(I) (T, error)) (T, error) {
	if parameters == "" {
		parameters = "{}"
	}
	if plugin, ok := any(new(P)).(sdk.Plugin); ok && plugin.Describe().Parameters != nil {
		if err := validate(plugin.Describe().Parameters, string(parameters)); err != nil {
			var none T
			return none, sdk.Invalid.Errorf("InvalidParameters", "%v", err)
		}
	}
	return run(h, mode, function)
}
