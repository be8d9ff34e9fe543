// Package fake runs a Provider natively, under the real host's rules, for go test.
//
//	host := fake.New[Provider](t, `{"endpoint": "https://cloud.example"}`)
//	host.Answer("GET /v1/servers", 200, `{"servers": []}`)
//	machines, err := host.ListMachines()
//
// Each call gets a new Provider, and only the memo outlasts it. Package variables are the exception:
// the real host resets them too, and a native test cannot.
package fake

import (
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"cloudplug.dev/sdk"
)

// Owner is what [sdk.Owner] gives.
const Owner = "testowner"

// Host calls a Provider of type P. It opens no socket. Tests that each have their own may be parallel.
type Host[P any] struct {
	World
	t testing.TB
}

// World is all that a plugin can see or change. A test may set its fields between calls.
type World struct {
	// Config is the Provider's spec.config, as JSON.
	Config string
	// Secrets are those of a credential whose scheme is expose.
	Secrets map[string]string
	// Time starts at 2026-01-01T00:00:00Z, and stands still.
	Time time.Time
	// Paused refuses every write.
	Paused bool
	// IsRead stands for a grant's readActions. By default, GET and HEAD are reads.
	IsRead func(sdk.HTTPRequest) bool
	// Nodes has each as JSON, by name. While it is nil, the Provider has no grant on Nodes.
	Nodes map[string]string
	// ConfigMaps has those that are granted.
	ConfigMaps map[string]map[string]string

	// Requests has those that reached the cloud.
	Requests []sdk.HTTPRequest
	Logs     []string

	routes     []*http.ServeMux
	memo       map[string]memoEntry
	ownedNodes map[string]bool
}

type memoEntry struct {
	value   []byte
	expires time.Time
}

// New makes a host with this config, as JSON.
func New[P any](t testing.TB, config string) *Host[P] {
	return &Host[P]{t: t, World: World{
		Config:     config,
		Time:       time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC),
		IsRead:     func(r sdk.HTTPRequest) bool { return r.Method == "GET" || r.Method == "HEAD" },
		memo:       map[string]memoEntry{},
		ownedNodes: map[string]bool{},
	}}
}

// Handle answers requests that match a pattern of [http.ServeMux]. The latest that matches wins,
// and a request that none matches is denied. To lose the answer, panic with [http.ErrAbortHandler].
func (w *World) Handle(pattern string, handler http.HandlerFunc) {
	route := http.NewServeMux()
	route.Handle(pattern, handler)
	w.routes = append(w.routes, route)
}

// Answer is [World.Handle] with a fixed answer.
func (w *World) Answer(pattern string, status int, body string) {
	w.Handle(pattern, func(response http.ResponseWriter, _ *http.Request) {
		response.WriteHeader(status)
		_, _ = io.WriteString(response, body)
	})
}

// ClearMemo does what the real host may do at any time.
func (w *World) ClearMemo() { clear(w.memo) }

// The SDK has one host at a time.
var attached sync.Mutex

// run calls one function of the interface I.
func run[I, P, T any](h *Host[P], mode mode, function func(I) (T, error)) (T, error) {
	h.t.Helper()
	var none T
	if err := validate(new(P), h.Config); err != nil {
		h.t.Fatalf("the host would refuse this config: %v", err)
	}
	attached.Lock()
	defer attached.Unlock()
	c := &call{world: &h.World, mode: mode}
	sdk.Attach(c)
	defer sdk.Attach(nil)

	provider, err := sdk.Load[P]()
	if err != nil {
		return none, err
	}
	exported, ok := any(provider).(I)
	if !ok {
		return none, sdk.Unsupported.Errorf("NotExported", "%T lacks a method of %T", provider, new(I))
	}
	value, err := function(exported)
	if err != nil {
		return none, c.judge(err)
	}
	return value, nil
}
