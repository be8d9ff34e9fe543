package fake

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"cloudplug.dev/sdk"
)

// mode is what a function may do.
type mode int

const (
	ungranted mode = iota
	reading
	writing
	deleting
)

// effect is the most that a call's writes may have done.
type effect int

const (
	nothing effect = iota
	accepted
	unknown
)

// call is the [sdk.Host] of one call.
type call struct {
	world  *World
	mode   mode
	effect effect
	// refusal is the host's own, which replaces the plugin's account of a failure.
	refusal error
}

// judge gives a failure as the host would see it.
func (c *call) judge(err error) error {
	failure := sdk.FailureOf(err)
	if c.refusal != nil {
		failure = sdk.FailureOf(c.refusal)
	}
	gone := c.mode == deleting && c.effect == accepted && failure.Kind == sdk.NotFound
	if c.effect != nothing && !gone {
		failure.Kind = sdk.Transient
	}
	return &failure
}

func (c *call) refuse(kind sdk.Kind, code, format string, args ...any) error {
	c.refusal = kind.Errorf(code, format, args...)
	return c.refusal
}

func (c *call) mayWrite(denial, what string) error {
	switch {
	case c.mode < writing:
		return c.refuse(sdk.Invalid, denial, "%s is a write, and this function may only read", what)
	case c.world.Paused:
		return c.refuse(sdk.Conflict, "Paused", "the Provider is paused")
	}
	return nil
}

func (c *call) Send(request sdk.HTTPRequest) (sdk.HTTPResponse, error) {
	what, writes := request.Method+" "+request.URL, !c.world.IsRead(request)
	incoming, err := http.NewRequest(request.Method, request.URL, bytes.NewReader(request.Body))
	if err != nil || c.mode == ungranted {
		return sdk.HTTPResponse{}, c.refuse(sdk.Invalid, "EgressDenied", "no grant allows %s", what)
	}
	if writes {
		if err := c.mayWrite("EgressDenied", what); err != nil {
			return sdk.HTTPResponse{}, err
		}
	}
	incoming.Header = http.Header(request.Header)
	for _, route := range slices.Backward(c.world.routes) {
		if _, pattern := route.Handler(incoming); pattern != "" {
			c.world.Requests = append(c.world.Requests, request)
			response, err := serve(route, incoming)
			if writes {
				c.effect = max(c.effect, effectOf(response.Status))
			}
			return response, err
		}
	}
	return sdk.HTTPResponse{}, c.refuse(sdk.Invalid, "EgressDenied", "nothing answers %s", what)
}

func serve(handler http.Handler, request *http.Request) (response sdk.HTTPResponse, err error) {
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler {
			err = sdk.Transient.Errorf("NoAnswer", "the connection was closed")
		} else if cause != nil {
			panic(cause)
		}
	}()
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	return sdk.HTTPResponse{Status: recorder.Code, Header: sdk.Header(recorder.Header()), Body: recorder.Body.Bytes()}, nil
}

func effectOf(status int) effect {
	switch {
	case status/100 == 2:
		return accepted
	case status/100 == 4 && status != 408 && status != 499:
		return nothing
	}
	return unknown
}

func (c *call) SendAll(requests []sdk.HTTPRequest) ([]sdk.HTTPResponse, []error) {
	responses, errs := make([]sdk.HTTPResponse, len(requests)), make([]error, len(requests))
	for i, request := range requests {
		responses[i], errs[i] = c.Send(request)
	}
	return responses, errs
}

func (c *call) Config() string { return c.world.Config }
func (c *call) Owner() string  { return Owner }
func (c *call) Now() time.Time { return c.world.Time }

func (c *call) Secret(key string) (string, bool) {
	value, ok := c.world.Secrets[key]
	return value, ok
}

func (c *call) Log(_ sdk.Level, message string) { c.world.Logs = append(c.world.Logs, message) }

func (c *call) CacheGet(key string) ([]byte, bool) {
	entry, ok := c.world.memo[key]
	return slices.Clone(entry.value), ok && c.world.Time.Before(entry.expires)
}

func (c *call) CachePut(key string, value []byte, ttl time.Duration) {
	c.world.memo[key] = memoEntry{slices.Clone(value), c.world.Time.Add(ttl)}
}
