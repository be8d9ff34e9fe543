package fake

import (
	"net/http"
	"testing"
	"time"

	"cloudplug.dev/sdk"
)

type provider struct {
	Region string `json:"region" enum:"north,south"`
	Sizes  []uint `json:"sizes,omitempty"`
	calls  int
}

const config = `{"region": "north"}`

// misreport sends a write, and then claims that nothing changed.
func misreport(*provider) error {
	_, _ = sdk.Send(sdk.HTTPRequest{Method: "POST", URL: "https://cloud.example/servers"})
	return sdk.Quota.Errorf("Full", "no room")
}

func TestAReadOrAPausedProviderCannotWrite(t *testing.T) {
	host := New[provider](t, config)
	host.Answer("/", 201, "")
	if err := host.Read(misreport); !sdk.NotGranted(err) {
		t.Errorf("a read gave %v", err)
	}
	host.Paused = true
	if err := host.Write(misreport); sdk.FailureOf(err).Code != "Paused" {
		t.Errorf("a paused write gave %v", err)
	}
	if len(host.Requests) != 0 {
		t.Errorf("sent %v", host.Requests)
	}
}

func TestAWriteThatWasNotRefusedLeavesDoubt(t *testing.T) {
	host := New[provider](t, config)
	for status, kind := range map[int]sdk.Kind{201: sdk.Transient, 409: sdk.Quota, 408: sdk.Transient, 500: sdk.Transient} {
		host.Answer("/", status, "")
		if got := sdk.FailureOf(host.Write(misreport)).Kind; got != kind {
			t.Errorf("%d gave %s", status, got)
		}
	}
	host.Handle("/", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	if got := sdk.FailureOf(host.Write(misreport)).Kind; got != sdk.Transient {
		t.Errorf("a lost answer gave %s", got)
	}
}

func TestOnlyTheMemoOutlastsACall(t *testing.T) {
	host, fetches := New[provider](t, config), 0
	for _, step := range []struct {
		wait    time.Duration
		fetches int
	}{{0, 1}, {59 * time.Second, 1}, {time.Second, 2}} {
		host.Time = host.Time.Add(step.wait)
		err := host.Read(func(p *provider) error {
			if p.calls++; p.calls != 1 || p.Region != "north" {
				t.Errorf("the Provider is %+v", p)
			}
			_, err := sdk.Memo("key", time.Minute, func() (int, error) { fetches++; return 7, nil })
			return err
		})
		if err != nil || fetches != step.fetches {
			t.Errorf("after %v: %d fetches, %v", step.wait, fetches, err)
		}
	}
}

func TestAConfigMustFitItsSchema(t *testing.T) {
	for text, fits := range map[string]bool{
		`{"region": "south", "sizes": [1]}`:  true,
		`{"region": "south", "sizes": [-1]}`: false,
		`{"region": "south", "Region": "x"}`: false,
		`{"region": "west"}`:                 false,
		`{}`:                                 false,
	} {
		if err := validate(provider{}, text); (err == nil) != fits {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestWhatAProviderLacksIsUnsupported(t *testing.T) {
	host := New[provider](t, config)
	_, listed := host.ListGroups()
	_, polled := host.Poll("token")
	if sdk.FailureOf(listed).Code != "NotExported" || sdk.FailureOf(polled).Kind != sdk.Unsupported {
		t.Fatalf("got %v and %v", listed, polled)
	}
}

func TestOnlyAProvidersOwnNodesAreDeleted(t *testing.T) {
	host := New[provider](t, config)
	host.Nodes = map[string]string{"real": `{"metadata": {"labels": {"role": "web"}}}`}
	err := host.Write(func(*provider) error {
		cluster := sdk.Kubernetes()
		cluster.CreateNodes([]string{`{"metadata": {"name": "fake"}}`})
		for selector, name := range map[string]string{"role": "real", "!role": "fake", "role=web": "real", "role!=web": "fake"} {
			if nodes, _ := cluster.ListNodes(selector); len(nodes) != 1 || nodes[0].Name != name {
				t.Errorf("%s gave %v", selector, nodes)
			}
		}
		return cluster.DeleteNodes([]string{"fake", "real"})[1]
	})
	if !sdk.NotGranted(err) || len(host.Nodes) != 1 || host.Nodes["real"] == "" {
		t.Fatalf("got %v, and left %v", err, host.Nodes)
	}
}
