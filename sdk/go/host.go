package sdk

import (
	"encoding/json"
	"fmt"
	"time"
)

// Host is what a plugin runs in. Plugins use the functions of this package, which call it.
type Host interface {
	Config() string
	Owner() string
	Secret(key string) (string, bool)
	Log(level Level, message string)
	Now() time.Time
	CacheGet(key string) ([]byte, bool)
	CachePut(key string, value []byte, ttl time.Duration)
	Send(HTTPRequest) (HTTPResponse, error)
	SendAll([]HTTPRequest) ([]HTTPResponse, []error)
	Cluster
}

// Cluster is Kubernetes, served from the host's watches. Each function needs a grant.
type Cluster interface {
	// ListNodes takes terms joined by commas: key, !key, key=value and key!=value.
	ListNodes(labelSelector string) ([]Node, error)
	// ListNodeConditions gives those other than Ready that are true.
	ListNodeConditions() ([]NodeCondition, error)
	// GetNode gives one whole Node as JSON.
	GetNode(name string) (string, error)
	ConfigMap(name string) (map[string]string, error)
	// CreateNodes takes Nodes as JSON. It and DeleteNodes give an error or nil for each.
	CreateNodes(nodes []string) []error
	DeleteNodes(names []string) []error
}

// Node is the part of a Kubernetes Node that a listing has.
type Node struct {
	Name, ProviderID    string
	Labels, Annotations Labels
	// Owned says that this Provider made it with CreateNodes.
	Owned bool
}

// NodeCondition is a condition that is true. Its Name is the condition's type.
type NodeCondition struct{ ProviderID, Name, Reason, Message string }

// Level is that of a line of the log.
type Level int

// The levels.
const (
	LevelDebug Level = iota
	LevelInfo
	LevelWarn
	LevelError
)

var host Host

// Attach sets the host. Generated code and the fake host call it, and a plugin does not.
func Attach(to Host) { host = to }

func current() Host {
	if host == nil {
		panic("there is no host: in a test, call the Provider through cloudplug.dev/sdk/fake")
	}
	return host
}

// Load makes the Provider for one call, from the host's config.
func Load[P any]() (*P, error) {
	provider := new(P)
	if err := json.Unmarshal([]byte(current().Config()), provider); err != nil {
		return nil, Invalid.Errorf("InvalidConfig", "the Provider's config does not fit: %v", err)
	}
	return provider, nil
}

// Poll calls a Provider that is a [Poller], and refuses for any other.
func Poll(provider any, token string) (Progress, error) {
	if poller, ok := provider.(Poller); ok {
		return poller.Poll(token)
	}
	return Done, Unsupported.Errorf("NoOperations", "this plugin has no operations to poll")
}

// Owner names this cluster and Provider in at most 16 of a-z and 0-9.
func Owner() string { return current().Owner() }

// Secret gives a value of a credential whose scheme is expose.
func Secret(key string) (string, bool) { return current().Secret(key) }

// Logf writes a line to the host's log. Standard output is dropped.
func Logf(level Level, format string, args ...any) {
	current().Log(level, fmt.Sprintf(format, args...))
}

// Now is the host's time, which a test can set.
func Now() time.Time { return current().Now() }

// Kubernetes gives the cluster that the host serves.
func Kubernetes() Cluster { return current() }

// Memo remembers, as JSON, a fact that changes slowly: never a size or a member. The host may forget it at any time.
func Memo[T any](key string, ttl time.Duration, fetch func() (T, error)) (T, error) {
	if stored, ok := current().CacheGet(key); ok {
		var value T
		if json.Unmarshal(stored, &value) == nil {
			return value, nil
		}
	}
	value, err := fetch()
	if err == nil {
		if stored, err := json.Marshal(value); err == nil {
			current().CachePut(key, stored, ttl)
		}
	}
	return value, err
}
