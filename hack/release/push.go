package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// push prints the image's name with its digest.
func (b *builder) push(ctx context.Context, destination string) error {
	// Without strict validation, a name that lacks a registry would go to Docker Hub.
	tag, err := name.NewTag(destination, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("IMG is %q, but must name a registry and a tag, as in: make push IMG=registry.example.com/robotlb:0.1.0", destination)
	}
	// This comes before the build, which takes minutes the first time.
	if err := remote.CheckPushPermission(tag, authn.DefaultKeychain, http.DefaultTransport); err != nil {
		return fmt.Errorf("cannot push to %s: %w\nCheck the name, and log in with docker login, podman login or: $(hack/tools.sh crane) auth login %s -u USER --password-stdin",
			tag.Context(), err, tag.RegistryStr())
	}
	index, err := b.index(ctx)
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("push %s: %w", destination, err)
	}
	digest, err := index.Digest()
	if err == nil {
		fmt.Printf("%s@%s\n", destination, digest)
	}
	return err
}
