package main

import "testing"

func TestMetricsAvoidTheHostsPortByDefault(t *testing.T) {
	for want, arguments := range map[int][]string{8082: nil, 9000: {"--metrics-port=9000"}} {
		o, err := parseOptions(arguments)
		if err != nil {
			t.Fatal(err)
		}
		if o.karpenter.MetricsPort != want {
			t.Errorf("%v gives port %d, want %d", arguments, o.karpenter.MetricsPort, want)
		}
	}
}
