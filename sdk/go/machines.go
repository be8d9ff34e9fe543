package sdk

import (
	"slices"
	"time"
)

// State is a machine's.
type State int

// A state that a plugin does not know is best left as Creating.
const (
	Creating State = iota
	Running
	Stopped
	Deleting
	// Broken is the interface's "failed". The machine's Failure says why.
	Broken
)

// Machine is a single machine or a group's member.
type Machine struct {
	// ID is the plugin's own handle. ProviderID is the Node's spec.providerID, once there is one.
	ID, ProviderID string
	State          State
	// Failure counts only if the machine is Broken.
	Failure error
	// Maintenance is the cloud's word for work in which it may delete the Node and register it again.
	Maintenance string

	// The rest are not needed for a group's members. Key is that of the launch.
	Key       string
	Placement Placement
	Labels    Labels
	Image     string
}

// IDs gives that of each machine.
func IDs(machines []Machine) []string {
	return Map(machines, func(m Machine) string { return m.ID })
}

// Launch is an order for one machine.
type Launch struct {
	// Key names this machine and no other. IdempotencyToken is the same when this launch is repeated.
	Key, IdempotencyToken string
	// Name is a DNS subdomain, which an earlier machine may have had too.
	Name                string
	Placement           Placement
	Labels, Annotations Labels
	// Others take the StartupTaints off the Node. Leave them out where the cloud would put them back.
	Taints, StartupTaints []Taint
	DiskGiB               *int
	// UserData may hold a join token: keep it out of logs, errors and operation tokens.
	UserData   []byte
	Parameters Parameters
	// Made is the ID of the machine that an earlier call made with this key.
	Made string
	// InDoubt says that an earlier call may have arrived, though no listing has shown its machine.
	InDoubt bool
}

// The tags that say whose a machine is, and which launch made it.
const (
	OwnerTag = "cloudplug-owner"
	KeyTag   = "cloudplug-key"
)

// Marks gives the tags to put on the machine.
func (l Launch) Marks() Labels { return Labels{OwnerTag: Owner(), KeyTag: l.Key} }

// AllTaints gives the taints, and then the startup taints. It is never nil.
func (l Launch) AllTaints() []Taint {
	return append([]Taint{}, slices.Concat(l.Taints, l.StartupTaints)...)
}

// Find looks for the machine that this launch has already made. If it finds one, or fails, buy nothing.
func (l Launch) Find(list func() ([]Machine, error)) (made Machine, found bool, err error) {
	machines, err := list()
	if err != nil {
		return Machine{}, false, err
	}
	if i := slices.IndexFunc(machines, func(m Machine) bool { return m.Key == l.Key }); i >= 0 {
		return machines[i], true, nil
	}
	return Machine{ID: l.Made}, l.Made != "", nil
}

// CheckOwner refuses a machine or group whose tags do not have this Provider's mark.
func CheckOwner(id string, tags Labels) error {
	if !Owns(tags) {
		return Invalid.Errorf("NotOwned", "this Provider did not make %s", id)
	}
	return nil
}

// Owns says whether the tags have this Provider's mark.
func Owns(tags Labels) bool { return tags[OwnerTag] == Owner() }

// NoticeKind says what the cloud will do to a machine.
type NoticeKind int

const (
	// Maintenance reboots, stops or moves the machine.
	Maintenance NoticeKind = iota
	// Reclaim takes it back for good.
	Reclaim
)

// Notice is a warning that a machine will go down.
type Notice struct {
	ProviderID string
	Kind       NoticeKind
	// Deadline is the earliest that the cloud may act, or zero if it does not say.
	Deadline time.Time
	// Code is the cloud's own word for the event.
	Code string
}
