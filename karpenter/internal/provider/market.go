package provider

import (
	"cmp"
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"cloudplug.dev/karpenter/internal/api"
	"cloudplug.dev/karpenter/internal/catalog"
)

// reportTimeout is how old a Provider's status may be. A running host writes it every minute.
const reportTimeout = 105 * time.Second

// NotReady says why a NodePool cannot launch, in the words of a condition.
type NotReady struct {
	Reason, Message string
}

func (e *NotReady) Error() string { return e.Message }

func notReady(reason, format string, values ...any) error {
	return &NotReady{reason, fmt.Sprintf(format, values...)}
}

// market is what a NodePool buys from.
type market struct {
	class    *api.NodeClass
	provider *api.Provider
	catalog  *catalog.Catalog
}

func (m market) currency() string {
	return cmp.Or(m.provider.Spec.ExchangeRate.Currency, m.catalog.Currency)
}

func (m market) isOlderThan(other market) bool {
	a, b := m.provider, other.provider
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name)) < 0
}

// decoded is one version of a class's ConfigMap.
type decoded struct {
	version string
	catalog *catalog.Catalog
	err     error
}

func className(pool *v1.NodePool) string { return pool.Spec.Template.Spec.NodeClassRef.Name }

func (p *CloudProvider) marketOf(ctx context.Context, pool *v1.NodePool) (market, error) {
	found := market{class: &api.NodeClass{}, provider: &api.Provider{}}
	name := className(pool)
	if err := p.client.Get(ctx, client.ObjectKey{Name: name}, found.class); err != nil {
		return found, ifMissing(err, notReady("NodeClassNotFound", "there is no NodeClass %s; create it", name))
	}
	provider, published := found.class.Spec.Provider, found.class.Status.Catalog.ConfigMap
	if err := p.client.Get(ctx, client.ObjectKey{Name: provider}, found.provider); err != nil {
		return found, ifMissing(err, notReady("ProviderNotFound", "NodeClass %s needs Provider %s; create it", name, provider))
	}
	var configMap corev1.ConfigMap
	if err := p.client.Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: published}, &configMap); err != nil {
		unpublished := notReady("CatalogUnreadable", "namespace %s has no catalog of NodeClass %s; check --namespace", p.namespace, name)
		return found, ifMissing(err, cmp.Or(checkClass(found.class), unpublished))
	}
	var err error
	found.catalog, err = p.decode(name, &configMap)
	return found, err
}

func ifMissing(err, instead error) error {
	if apierrors.IsNotFound(err) {
		return instead
	}
	return err
}

func (p *CloudProvider) decode(class string, configMap *corev1.ConfigMap) (*catalog.Catalog, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if known, ok := p.catalogs[class]; ok && known.version == configMap.ResourceVersion {
		return known.catalog, known.err
	}
	read, err := catalog.Decode(configMap)
	if err != nil {
		err = notReady("CatalogUnreadable", "the catalog of NodeClass %s is of no use: %s; see cloudplug catalog", class, err)
	} else if !v1.WellKnownLabels.IsSuperset(read.LabelKeys()) {
		err = notReady("NewLabels", "the catalog of NodeClass %s has new labels, which Karpenter is restarting to learn", class)
		p.onNewLabels()
	}
	p.catalogs[class] = decoded{configMap.ResourceVersion, read, err}
	return read, err
}

func (p *CloudProvider) checkLaunchable(ctx context.Context, m market) error {
	return cmp.Or(p.checkHost(ctx, m.provider), checkProvider(m.provider), checkClass(m.class))
}

// checkHost goes by the Lease, which tells of a dead host within seconds, and by the status, since a host may have none.
func (p *CloudProvider) checkHost(ctx context.Context, provider *api.Provider) error {
	var lease coordinationv1.Lease
	err := p.client.Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: api.HostLease}, &lease)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	now, reportedAt := p.clock.Now(), provider.Status.Activity.ReportedAt.Time
	term := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	expiresAt := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Add(term)
	// A report from after the Lease's end is that of a host that needs none.
	hasLapsed := expiresAt.Before(now) && !reportedAt.After(expiresAt)
	if hasLapsed || (expiresAt.Before(now) && now.Sub(reportedAt) > reportTimeout) {
		return notReady("NoHost", "no cloudplug host is serving Provider %s; check its pods in namespace %s", provider.Name, p.namespace)
	}
	return nil
}

func checkProvider(provider *api.Provider) error {
	if provider.Spec.Paused {
		return notReady("Paused", "Provider %s is paused; unset its spec.paused", provider.Name)
	}
	if provider.Spec.DryRun {
		return notReady("DryRun", "Provider %s is in a dry run; unset its spec.dryRun", provider.Name)
	}
	for _, kind := range []string{"Ready", "Writable"} {
		switch condition := meta.FindStatusCondition(provider.Status.Conditions, kind); {
		case condition == nil:
			return notReady("ProviderNotReady", "Provider %s has not read its cloud yet", provider.Name)
		case condition.Status != metav1.ConditionTrue:
			return notReady("ProviderNotReady", "Provider %s is not %s: %s", provider.Name, kind, condition.Message)
		}
	}
	if conflict := meta.FindStatusCondition(provider.Status.Conditions, "Conflict"); conflict != nil && conflict.Reason == "SameOwner" {
		return notReady("ProviderNotReady", "Provider %s is in a conflict: %s", provider.Name, conflict.Message)
	}
	return nil
}

func checkClass(class *api.NodeClass) error {
	switch ready := class.StatusConditions().Root(); {
	case class.DeletionTimestamp != nil:
		return notReady("NodeClassTerminating", "NodeClass %s is being deleted", class.Name)
	case ready.IsUnknown() || ready.ObservedGeneration != class.Generation:
		return notReady("NodeClassReadinessUnknown", "the host has not checked NodeClass %s yet", class.Name)
	case ready.IsFalse():
		return notReady(ready.Reason, "NodeClass %s is not Ready: %s", class.Name, ready.Message)
	}
	return nil
}
