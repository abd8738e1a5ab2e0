package image

import (
	"encoding/pem"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// Entrypoint is where the chart and the manifests look for the program.
const Entrypoint = "usr/local/bin/robotlb"

// Robotlb returns the files of the operator's image.
func Robotlb(program []byte) Files {
	return Files{Entrypoint: Program(program), "etc/ssl/certs/ca-certificates.crt": Data(certificates())}
}

// certificates are Mozilla's, from a Go module, because those of the build machine would change the digest.
func certificates() (text []byte) {
	for root := range bundle.Roots() {
		// A PEM file cannot say that an authority is trusted only in part.
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
