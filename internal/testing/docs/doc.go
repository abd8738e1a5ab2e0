// Package docs holds the tests that keep README.md and docs/ true to the code.
//
// A yaml block in the manual is one of three things. With an apiVersion it is a
// manifest for the API server. If its first line is a comment that starts with
// "Values for" or "File", it belongs to another project. Any other holds values
// for robotlb's own chart.
package docs
