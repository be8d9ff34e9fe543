// Package sdk is for writing cloudplug providers in Go.
//
// A plugin is a module whose top package has a struct named Provider. Its exported fields are the
// config, and its methods are those of [Plugin] and of the other interfaces here that its world exports.
// Each call gets a new Provider, in a new instance. A plugin never sleeps, retries or polls.
package sdk

import (
	"encoding/json"
	"time"
)

// Plugin is what every Provider has.
type Plugin interface {
	// Describe runs with no config and no grants.
	Describe() Info
	// Probe runs with both. It should read from the cloud, and so check them.
	Probe() (Traits, error)
}

// Poller is only for a Provider whose writes answer [Pending].
type Poller interface {
	// Poll answers [Failed] if the operation failed, and an error if it could not find out.
	Poll(token string) (Progress, error)
}

// Catalog says what the cloud sells. Both lists are whole, or fail.
type Catalog interface {
	ListInstanceTypes(Parameters) ([]InstanceType, error)
	ListOfferings(Parameters) ([]Offering, error)
}

// Machines buys and deletes single machines.
type Machines interface {
	// CreateMachine looks for the key first: see [Launch.Find]. It marks what it buys with [Launch.Marks].
	CreateMachine(Launch) (Machine, Progress, error)
	GetMachine(id string) (Machine, error)
	// ListMachines gives all that carry [Owner], or fails.
	ListMachines() ([]Machine, error)
	// DeleteMachine is repeated until it fails with [NotFound]. It refuses a machine of another owner.
	DeleteMachine(id string) (Progress, error)
}

// Groups scales the groups that the cloud itself keeps.
type Groups interface {
	ListGroups() ([]Group, error)
	GetGroup(id string) (Group, error)
	ListMembers(Group) ([]Machine, error)
	Template(Group) (Shape, error)
	// Resize fails with [Conflict] if the cloud's target is no longer the group's TargetSize.
	Resize(group Group, size int) (Progress, error)
	// RemoveMembers lowers the target by one for each member. The same [Conflict] applies.
	RemoveMembers(group Group, members []Machine) (Progress, error)
}

// GroupAdmin creates and deletes groups.
type GroupAdmin interface {
	// CreateGroup looks for the key first.
	CreateGroup(GroupSpec) (Progress, error)
	// DeleteGroup refuses a group that does not carry [Owner].
	DeleteGroup(Group) (Progress, error)
}

// Notices reports the cloud's warnings that it will interrupt a machine.
type Notices interface {
	ListNotices() ([]Notice, error)
}

// Grants says what an operator must allow.
type Grants interface {
	// RequiredGrants gives the egress and cluster of a Provider's spec, in YAML or JSON. It runs with no grants.
	RequiredGrants() (string, error)
}

// Info describes a plugin. The schema of its config comes from the Provider's fields.
type Info struct {
	Name, Version string
	// Example is a Provider spec in YAML, with the grants that the plugin asks for.
	Example string
	// Parameters is a value of the struct that a NodeClass's parameters must fit, if there is one.
	Parameters any
}

// Traits is what a probe finds.
type Traits struct {
	GPULabel string
	GPUTypes []string
	// Currency is that of all prices, such as EUR.
	Currency string
	// Settle is the longest that a read can lag behind a write.
	Settle time.Duration
	// WriteBlockers says, by code, what would make writes fail, and the fix.
	WriteBlockers map[string]string
	// SampleWrites are held against the grants, and never sent.
	SampleWrites []HTTPRequest
	// WritesNodes says that writes need the grant fakeNodes.
	WritesNodes bool
}

// Parameters are a NodeClass's, as JSON.
type Parameters string

// Decode fills in the struct that [Info] names.
func (p Parameters) Decode(into any) error {
	if p == "" {
		return nil
	}
	if err := json.Unmarshal([]byte(p), into); err != nil {
		return Invalid.Errorf("InvalidParameters", "the NodeClass's parameters do not fit: %v", err)
	}
	return nil
}

// Progress is what a write answers as soon as the cloud has accepted it. Make one with [Done], [Pending] or [Failed].
type Progress struct {
	Token     string
	PollAfter time.Duration
	Failure   error
}

// Done needs no polling.
var Done Progress

// Pending has the host call Poll with the token, which may not be empty, possibly after a restart.
func Pending(token string, pollAfter time.Duration) Progress {
	if token == "" {
		return Failed(Transient.Errorf("NoOperation", "the operation has no token to poll"))
	}
	return Progress{Token: token, PollAfter: pollAfter}
}

// Failed is an operation that the cloud accepted, and that then failed.
func Failed(cause error) Progress { return Progress{Failure: cause} }
