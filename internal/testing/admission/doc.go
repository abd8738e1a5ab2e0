// Package admission tests the chart's admission policies on a real API server, against the annotation parser.
package admission
