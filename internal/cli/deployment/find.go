// Package deployment finds the operator's Deployment and reads its settings, for the commands. It
// reads no Secret, and no file that the Deployment names.
package deployment

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"robotlb/internal/options"
	"robotlb/internal/slicex"
)

// product is the name of the program, of its container and image, and of the namespace and the Deployment in the manual.
const product = "robotlb"

const pageSize = 100

// Operator is a Deployment that runs the operator.
type Operator struct {
	*appsv1.Deployment
	container corev1.Container
}

// String returns namespace/name.
func (o Operator) String() string { return o.Namespace + "/" + o.Name }

// Search is the result of looking for the operator.
type Search struct {
	// Candidates may be the operator.
	Candidates []Operator
	// Unauthorized look like it, but lack its RBAC permissions.
	Unauthorized []Operator
	// Doubtful says that nothing but their looks speaks for the Candidates.
	Doubtful bool
}

// Get returns the Deployment that the user has named.
func Get(ctx context.Context, cluster kubernetes.Interface, key types.NamespacedName) (Operator, error) {
	found, err := cluster.AppsV1().Deployments(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil {
		return Operator{}, fmt.Errorf("cannot read Deployment %s: %w", key, err)
	}
	operator, ok := asOperator(found)
	if !ok {
		return Operator{}, fmt.Errorf("no container of Deployment %s runs the robotlb operator", key)
	}
	return operator, nil
}

// Find looks in every namespace or, for a user who may not, in the usual one. Anyone who can create a
// Deployment can copy the operator's name, labels and image, so RBAC permissions tell which is real.
func Find(ctx context.Context, cluster kubernetes.Interface) (Search, error) {
	all, err := listVisible(ctx, cluster)
	if err != nil {
		return Search{}, err
	}
	var search Search
	for _, operator := range all {
		switch allowed, err := mayOperate(ctx, cluster, operator); {
		case err != nil:
			return Search{Candidates: all, Doubtful: slices.ContainsFunc(all, func(o Operator) bool { return o.Namespace != product })}, nil //nolint:nilerr // Few users may ask.
		case allowed:
			search.Candidates = append(search.Candidates, operator)
		default:
			search.Unauthorized = append(search.Unauthorized, operator)
		}
	}
	// An earlier installation is often kept, scaled down, as a way back.
	if running := slicex.Without(search.Candidates, Operator.scaledDown); len(running) > 0 {
		search.Candidates = running
	}
	return search, nil
}

// listVisible returns the first refusal if the user may read no Deployment of the operator.
func listVisible(ctx context.Context, cluster kubernetes.Interface) ([]Operator, error) {
	all, refusal := list(ctx, cluster, metav1.NamespaceAll)
	if !apierrors.IsForbidden(refusal) {
		return all, refusal
	}
	if all, _ = list(ctx, cluster, product); len(all) > 0 {
		return all, nil
	}
	if usual, err := Get(ctx, cluster, types.NamespacedName{Namespace: product, Name: product}); err == nil {
		return []Operator{usual}, nil
	}
	return nil, refusal
}

// list uses no label selector, since the chart's nameOverride changes the labels.
func list(ctx context.Context, cluster kubernetes.Interface, namespace string) ([]Operator, error) {
	var operators []Operator
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		return cluster.AppsV1().Deployments(namespace).List(ctx, o)
	}}
	err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if operator, ok := asOperator(item.(*appsv1.Deployment)); ok && operator.DeletionTimestamp == nil {
			operators = append(operators, operator)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return operators, nil
}

func asOperator(d *appsv1.Deployment) (Operator, bool) {
	for _, container := range d.Spec.Template.Spec.Containers {
		if runsRobotlb(container) && !options.ParseArguments(arguments(container)).OtherCommand {
			return Operator{d, container}, true
		}
	}
	return Operator{}, false
}

func runsRobotlb(container corev1.Container) bool {
	if len(container.Command) > 0 {
		return path.Base(container.Command[0]) == product
	}
	image, _, _ := strings.Cut(container.Image, "@")
	image, _, _ = strings.Cut(path.Base(image), ":")
	return container.Name == product || image == product
}

func arguments(container corev1.Container) []string {
	if len(container.Command) == 0 {
		return container.Args
	}
	return slices.Concat(container.Command[1:], container.Args)
}

// mayOperate asks whether the Pods may publish the address of any Service, which a tenant cannot grant.
// The API server answers a review without storing it.
func mayOperate(ctx context.Context, cluster kubernetes.Interface, o Operator) (bool, error) {
	review, err := cluster.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + o.Namespace + ":" + cmp.Or(o.Spec.Template.Spec.ServiceAccountName, "default"),
			Groups:             []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + o.Namespace},
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "patch", Resource: "services", Subresource: "status"},
		},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

func (o Operator) scaledDown() bool { return o.Spec.Replicas != nil && *o.Spec.Replicas == 0 }

// Trouble says why the Deployment's settings may not be at work, or returns "".
func (o Operator) Trouble() string {
	switch status := o.Status; {
	case o.scaledDown():
		return "It is scaled to 0, so nothing changes the balancers."
	case status.ObservedGeneration > 0 && status.AvailableReplicas == 0:
		return "It has no available Pod, so nothing may be changing the balancers."
	case status.UpdatedReplicas < status.Replicas:
		return "Its rollout is unfinished, so a Pod with older settings may still be the leader."
	}
	return ""
}
