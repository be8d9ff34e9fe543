package transport_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"cloudplug.dev/sdk"
	"cloudplug.dev/sdk/fake"
	"cloudplug.dev/sdk/transport"
)

type provider struct{}

func TestAClientSendsOnceThroughTheHost(t *testing.T) {
	host := fake.New[provider](t, "{}")
	host.Handle("POST /servers", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/servers?"+r.Header.Get("Content-Type"))
		w.WriteHeader(http.StatusTemporaryRedirect)
		_, _ = io.Copy(w, r.Body)
	})
	post := func(*provider) error {
		response, err := transport.Client.Post("https://cloud.example/servers", "text", strings.NewReader("order"))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if response.StatusCode != 307 || response.Header.Get("location") != "/servers?text" || string(body) != "order" {
			t.Errorf("got %+v, %s", response, body)
		}
		return err
	}
	if err := host.Write(post); err != nil || len(host.Requests) != 1 {
		t.Errorf("a write gave %v after %d requests", err, len(host.Requests))
	}
	_ = host.Read(func(p *provider) error {
		if err := post(p); !sdk.NotGranted(err) {
			t.Errorf("a read gave %v", err)
		}
		return nil
	})
}
