package main

import (
	"cmp"
	"flag"
	"fmt"
	"net"
	"strconv"

	karpenteroptions "sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/utils/env"
)

// options are Karpenter's own flags, and two more.
type options struct {
	karpenter   karpenteroptions.Options
	namespace   string
	bindAddress string
}

func parseOptions(arguments []string) (*options, error) {
	o, flags := &options{}, &karpenteroptions.FlagSet{FlagSet: flag.NewFlagSet("cloudplug-karpenter", flag.ContinueOnError)}
	o.karpenter.AddFlags(flags)
	// Karpenter's own default is the host's port, and the two may share a machine.
	o.karpenter.MetricsPort = env.WithDefaultInt("METRICS_PORT", 8082)
	flags.Lookup("metrics-port").DefValue = strconv.Itoa(o.karpenter.MetricsPort)
	flags.StringVar(&o.namespace, "namespace", "cloudplug", "The cloudplug host's namespace, which has its catalogs")
	flags.StringVar(&o.bindAddress, "bind-address", "127.0.0.1", "The address on which the metrics and health ports listen")
	if err := o.karpenter.Parse(flags, arguments...); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("%q is not a flag; see --help", flags.Arg(0))
	}
	o.karpenter.LeaderElectionNamespace = cmp.Or(o.karpenter.LeaderElectionNamespace, o.namespace)
	return o, nil
}

func (o *options) address(port int) string {
	return net.JoinHostPort(o.bindAddress, strconv.Itoa(port))
}
