package sdk

// Group is one that the cloud itself keeps. The host passes it back as it was given.
type Group struct {
	// Name is stable, and unique within the Provider. ID is the plugin's own handle.
	Name, ID string
	// Key is that of the GroupSpec, if CreateGroup made this group.
	Key string
	// Placement is what the group buys, if that is known. Leave the zone out if there are several.
	Placement        Placement
	MinSize, MaxSize *int
	// TargetSize counts machines not yet created, and not those being deleted.
	TargetSize int
	// InitialSize is what the host grows the group to when it first finds it.
	InitialSize *int
	// Busy says that the cloud is changing the group.
	Busy bool
	// Frozen says why the host must not write to it.
	Frozen string
	// Unreadable says that only the name and ID count. Frozen then says what is wrong with the cloud's record.
	Unreadable bool
	// Problem says why the target is not being reached.
	Problem error
	// Options are Cluster Autoscaler's for this group, by their lower-case names.
	Options map[string]string
	// Details are the plugin's own. The host reads the template again when they change.
	Details map[string]string
}

// ExpectSize fails with a [Conflict] unless the cloud's target is still the one that the host saw.
func (g Group) ExpectSize(actual int) error {
	if actual != g.TargetSize {
		return Conflict.Errorf("SizeChanged", "the target of %s is %d, not %d", g.Name, actual, g.TargetSize)
	}
	return nil
}

// GroupSpec is an order for a group. ListGroups must return its Key and Name.
type GroupSpec struct {
	Key, Name              string
	Placement              Placement
	MinSize, MaxSize, Size int
	Labels                 Labels
	Taints                 []Taint
	Parameters             Parameters
}
