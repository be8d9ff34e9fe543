package adapter

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"cloudplug.dev/sdk"

	"provider/bindings/types"
	"provider/bindings/wit"
)

type pairs = []wit.Tuple2[string, string]

// These are in the order of the interface's cases.
var (
	kinds = []sdk.Kind{
		sdk.NotFound, sdk.Throttled, sdk.InsufficientCapacity, sdk.Quota, sdk.Conflict,
		sdk.Unauthorized, sdk.Invalid, sdk.Unsupported, sdk.Transient,
	}
	effects = []sdk.Effect{sdk.NoSchedule, sdk.PreferNoSchedule, sdk.NoExecute}
)

func each[A, B any](convert func(A) B) func([]A) []B {
	return func(items []A) []B { return sdk.Map(items, convert) }
}

func unlessZero[T comparable](value T) wit.Option[T] {
	var zero T
	if value == zero {
		return wit.None[T]()
	}
	return wit.Some(value)
}

// size panics rather than wrap around, which would turn -1 into four billion machines.
func size(n int) uint32 {
	if n < 0 || n > math.MaxUint32 {
		panic("a size is negative or does not fit in 32 bits")
	}
	return uint32(n)
}

func fromSize(n *int) wit.Option[uint32] {
	if n == nil {
		return wit.None[uint32]()
	}
	return wit.Some(size(*n))
}

func toSize(n wit.Option[uint32]) *int {
	if n.IsNone() {
		return nil
	}
	value := int(n.Some())
	return &value
}

func milliseconds(d time.Duration) uint32 {
	return uint32(min(max(d.Milliseconds(), 0), math.MaxUint32))
}

func duration(milliseconds uint32) time.Duration {
	return time.Duration(milliseconds) * time.Millisecond
}

// valid keeps a message from trapping the call: the interface's strings are UTF-8, and Go's need not be.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func fromMap(m map[string]string) (list pairs) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		list = append(list, wit.Pairs(key, m[key])...)
	}
	return list
}

func toMap(list pairs) map[string]string {
	m := make(map[string]string, len(list))
	for _, pair := range list {
		m[pair.F0] = pair.F1
	}
	return m
}

func fromError(err error) types.Failure {
	f := sdk.FailureOf(err)
	kind := types.FailureKindTransient
	if i := slices.Index(kinds, f.Kind); i >= 0 {
		kind = uint8(i)
	}
	return types.Failure{
		Kind:         kind,
		Code:         valid(f.Code),
		Message:      valid(f.Message),
		RequestId:    unlessZero(valid(f.RequestID)),
		RetryAfterMs: unlessZero(milliseconds(f.RetryAfter)),
		AccountWide:  f.AccountWide,
	}
}

func toError(f types.Failure) error {
	return &sdk.Failure{
		Kind:        kinds[f.Kind],
		Code:        f.Code,
		Message:     f.Message,
		RequestID:   f.RequestId.SomeOr(""),
		RetryAfter:  duration(f.RetryAfterMs.SomeOr(0)),
		AccountWide: f.AccountWide,
	}
}

func fromProgress(p sdk.Progress) types.Progress {
	switch {
	case p.Failure != nil:
		return types.MakeProgressFailed(fromError(p.Failure))
	case p.Token != "":
		return types.MakeProgressPending(types.Operation{Token: p.Token, PollAfterMs: unlessZero(milliseconds(p.PollAfter))})
	}
	return types.MakeProgressDone()
}

func fromTaint(t sdk.Taint) types.Taint {
	effect := slices.Index(effects, t.Effect)
	if effect < 0 {
		panic("the effect of the taint " + t.Key + " is not NoSchedule, PreferNoSchedule or NoExecute")
	}
	return types.Taint{Key: t.Key, Value: t.Value, Effect: uint8(effect)}
}

func toTaint(t types.Taint) sdk.Taint {
	return sdk.Taint{Key: t.Key, Value: t.Value, Effect: effects[t.Effect]}
}

func fromShape(s sdk.Shape) types.NodeShape {
	return types.NodeShape{
		Labels:      fromMap(s.Labels),
		Annotations: fromMap(s.Annotations),
		Taints:      sdk.Map(s.Taints, fromTaint),
		Capacity:    fromMap(s.Capacity.Quantities()),
		Reserved:    fromMap(s.Reserved.Quantities()),
	}
}

func fromPlacement(p sdk.Placement) types.Placement {
	capacityType := cmp.Or(p.CapacityType, sdk.OnDemand)
	return types.Placement{InstanceType: p.InstanceType, Zone: unlessZero(p.Zone), CapacityType: capacityType}
}

func toPlacement(p types.Placement) sdk.Placement {
	return sdk.Placement{InstanceType: p.InstanceType, Zone: p.Zone.SomeOr(""), CapacityType: p.CapacityType}
}

func fromMachine(m sdk.Machine) types.Machine {
	machine := types.Machine{Id: m.ID, ProviderId: unlessZero(m.ProviderID), State: types.MakeMachineStateCreating()}
	switch m.State {
	case sdk.Running:
		machine.State = types.MakeMachineStateRunning()
	case sdk.Stopped:
		machine.State = types.MakeMachineStateStopped()
	case sdk.Deleting:
		machine.State = types.MakeMachineStateDeleting()
	case sdk.Broken:
		cause := cmp.Or(m.Failure, sdk.Transient.Errorf("Failed", "the cloud gives no reason"))
		machine.State = types.MakeMachineStateFailed(fromError(cause))
	}
	if m.Maintenance != "" {
		machine.Extra = wit.Pairs("maintenance", m.Maintenance)
	}
	return machine
}

func toMachine(m types.Machine) sdk.Machine {
	machine := sdk.Machine{ID: m.Id, ProviderID: m.ProviderId.SomeOr(""), Maintenance: toMap(m.Extra)["maintenance"]}
	switch m.State.Tag() {
	case types.MachineStateRunning:
		machine.State = sdk.Running
	case types.MachineStateStopped:
		machine.State = sdk.Stopped
	case types.MachineStateDeleting:
		machine.State = sdk.Deleting
	case types.MachineStateFailed:
		machine.State, machine.Failure = sdk.Broken, toError(m.State.Failed())
	}
	return machine
}
