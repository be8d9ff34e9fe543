package sdk

import (
	"errors"
	"fmt"
	"time"
)

// Kind decides what the host does about a failure. Every kind but Transient promises that nothing changed.
type Kind string

const (
	// Transient says that the outcome is unknown: a write may have happened.
	Transient Kind = "transient"
	// NotFound says that the object named in the call is gone. It is never for a wrong cluster or project.
	NotFound Kind = "not-found"
	// Throttled has the host wait for RetryAfter, or back off.
	Throttled Kind = "throttled"
	// InsufficientCapacity has the host try another offering.
	InsufficientCapacity Kind = "insufficient-capacity"
	// Quota does too.
	Quota Kind = "quota"
	// Conflict has the host read again, and retry.
	Conflict Kind = "conflict"
	// Unauthorized has the host renew temporary credentials.
	Unauthorized Kind = "unauthorized"
	// Invalid says that asking again will not help.
	Invalid Kind = "invalid"
	// Unsupported says that the cloud or the plugin cannot do this.
	Unsupported Kind = "unsupported"
)

// Failure is an error that the host can act on. Any other error counts as Transient.
type Failure struct {
	Kind Kind
	// Code is the cloud's own, or one of the plugin's.
	Code, Message string
	RequestID     string
	RetryAfter    time.Duration
	// AccountWide says that it concerns more than this group or offering.
	AccountWide bool
}

func (f *Failure) Error() string { return f.Code + ": " + f.Message }

// Errorf makes a [Failure] of this kind.
func (k Kind) Errorf(code, format string, args ...any) error {
	return &Failure{Kind: k, Code: code, Message: fmt.Sprintf(format, args...)}
}

// FailureOf gives what the host makes of an error, which is nothing for nil. What wraps a Failure joins its message.
func FailureOf(err error) Failure {
	if err == nil {
		return Failure{}
	}
	var wrapped *Failure
	if !errors.As(err, &wrapped) {
		return Failure{Kind: Transient, Code: "Error", Message: err.Error()}
	}
	failure := *wrapped
	if err != error(wrapped) {
		failure.Message = err.Error()
	}
	if failure.Kind == "" {
		failure.Kind = Transient
	}
	return failure
}

// NotGranted says whether the host refused because the Provider has no grant. Optional features degrade on it.
func NotGranted(err error) bool {
	code := FailureOf(err).Code
	return code == "EgressDenied" || code == "ClusterDenied"
}

// KindOfStatus gives what an HTTP status means when the cloud's own code says no more.
// A 404 is Invalid: only the code can tell a missing object from a wrong URL.
func KindOfStatus(status int) Kind {
	switch {
	case status == 401 || status == 403:
		return Unauthorized
	case status == 409 || status == 412:
		return Conflict
	case status == 429:
		return Throttled
	case status >= 300 && status < 500 && status != 408 && status != 499:
		return Invalid
	}
	return Transient
}

// Fault is an error as a cloud gives it.
type Fault struct{ Code, Message string }

// Codes gives the Kind and AccountWide of each of a cloud's error codes that the HTTP status does not explain.
type Codes map[string]Failure

// Classify goes by the code, and then by the status, which is 0 for a fault in a record. An empty fault is nil.
func (c Codes) Classify(fault Fault, status int) error {
	if fault == (Fault{}) {
		return nil
	}
	failure, known := c[fault.Code]
	if !known {
		failure.Kind = KindOfStatus(status)
	}
	failure.Code, failure.Message = fault.Code, fault.Message
	return &failure
}
