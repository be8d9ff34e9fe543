// Package nodepool sets the conditions of a NodePool that depend on the host.
package nodepool

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/state/nodepoolhealth"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"

	"cloudplug.dev/karpenter/internal/api"
	"cloudplug.dev/karpenter/internal/provider"
)

const (
	// pollInterval is how soon a host that has gone away is noticed. That causes no event.
	pollInterval = 5 * time.Second
	// failingTime is how long a pool comes last after the host has given up one of its claims.
	failingTime = 3 * time.Minute
)

// Controller sets NodeClassReady, to whether the pool can launch, and NodeRegistrationHealthy, by its latest claims.
type Controller struct {
	Client   client.Client
	Provider cloudprovider.CloudProvider
	Health   *nodepoolhealth.State
	// Failing is shared with provider.Client.
	Failing *cache.Expiring
	// failures holds the latest *provider.NotReady of each pool's claims, by the pool's name.
	failures sync.Map
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	allPools := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) (requests []reconcile.Request) {
		// After an error, the poll finds the change.
		pools, _ := nodepoolutils.ListManaged(ctx, c.Client, c.Provider)
		for _, pool := range pools {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(pool)})
		}
		return requests
	})
	return builder.ControllerManagedBy(m).
		Named("nodepool.cloudplug").
		For(&v1.NodePool{}, builder.WithPredicates(nodepoolutils.IsManagedPredicateFuncs(c.Provider))).
		Watches(&api.NodeClass{}, allPools).
		Watches(&api.Provider{}, allPools).
		Watches(&corev1.ConfigMap{}, allPools).
		Watches(&v1.NodeClaim{}, handler.Funcs{UpdateFunc: c.recordLaunch}).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

func (c *Controller) Reconcile(ctx context.Context, pool *v1.NodePool) (reconcile.Result, error) {
	if !nodepoolutils.IsManaged(pool, c.Provider) {
		return reconcile.Result{}, nil
	}
	stored := pool.DeepCopy()
	var why *provider.NotReady
	switch types, err := c.Provider.GetInstanceTypes(ctx, pool); {
	case errors.As(err, &why):
		pool.StatusConditions().SetFalse(v1.ConditionTypeNodeClassReady, why.Reason, why.Message)
	case err != nil:
		return reconcile.Result{}, err
	default:
		pool.StatusConditions().SetTrueWithReason(v1.ConditionTypeNodeClassReady, v1.ConditionTypeNodeClassReady, remark(types))
	}
	c.setHealth(pool)
	if !equality.Semantic.DeepEqual(stored, pool) {
		err := c.Client.Status().Patch(ctx, pool, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
		// After a conflict, the watch brings the newer pool.
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{RequeueAfter: pollInterval}, nil
}

// remark explains a pool that is Ready and can buy nothing. It stays Ready, so that its empty Nodes are still removed.
func remark(types []*cloudprovider.InstanceType) string {
	for _, it := range types {
		if len(it.Offerings.Available()) > 0 {
			return ""
		}
	}
	return "every offering is sold out, or has a taint that the NodePool does not declare; see cloudplug catalog"
}

func (c *Controller) setHealth(pool *v1.NodePool) {
	// Karpenter's own controller resets the condition after a change, and has to go first.
	health := pool.StatusConditions().Get(v1.ConditionTypeNodeRegistrationHealthy)
	if health == nil || health.ObservedGeneration != pool.Generation {
		return
	}
	switch c.Health.Status(pool.UID) {
	case nodepoolhealth.StatusHealthy:
		if _, hasFailed := c.failures.Load(pool.Name); !hasFailed {
			pool.StatusConditions().SetTrue(v1.ConditionTypeNodeRegistrationHealthy)
		}
	case nodepoolhealth.StatusUnhealthy:
		if failure, ok := c.failures.Load(pool.Name); ok {
			why := failure.(*provider.NotReady)
			pool.StatusConditions().SetFalse(v1.ConditionTypeNodeRegistrationHealthy, why.Reason, why.Message)
		}
	}
}

// recordLaunch counts each claim that registers, and each that the host gives up. A stock-out that the catalog
// shows says nothing of the pool.
func (c *Controller) recordLaunch(_ context.Context, change event.UpdateEvent, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) {
	before, claim := change.ObjectOld.(*v1.NodeClaim), change.ObjectNew.(*v1.NodeClaim)
	name := claim.Labels[v1.NodePoolLabelKey]
	var pool types.UID
	for _, owner := range claim.OwnerReferences {
		if owner.Kind == "NodePool" {
			pool = owner.UID
		}
	}
	reason := claim.Annotations[api.DeletionReasonAnnotation]
	switch {
	case pool == "":
		return
	case before.Status.NodeName == "" && claim.Status.NodeName != "":
		c.failures.Delete(name)
		c.Health.Update(pool, true)
	case before.Annotations[api.DeletionReasonAnnotation] == reason:
		return
	case reason == "RegistrationTimeout":
		c.fail(name, pool, "RegistrationFailed", "no Node joined in time; check the NodeClass's user data and network")
	case reason == "LaunchTimeout":
		// The catalog shows a shortage, and the pool's other offerings may still launch.
		launched := claim.DeepCopy().StatusConditions().Get(v1.ConditionTypeLaunched)
		if launched.Reason != "InsufficientCapacity" && launched.Reason != "BudgetExceeded" {
			c.fail(name, pool, launched.Reason, launched.Message)
		}
	}
	queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Name: name}})
}

func (c *Controller) fail(name string, pool types.UID, reason, message string) {
	c.Failing.Set(name, nil, failingTime)
	c.failures.Store(name, &provider.NotReady{Reason: reason, Message: message})
	c.Health.Update(pool, false)
}
