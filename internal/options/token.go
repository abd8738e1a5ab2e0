package options

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
)

// secret is a function, so that printing the Options cannot show it.
type secret func() string

// maxTokenBytes is far above the usual 64, and keeps a wrong path from reading a huge file.
const maxTokenBytes = 4096

// parseToken takes any length, as Hetzner's own tools do. Its errors never quote the text.
func parseToken(text string) (string, error) {
	token := strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	if token == "" {
		return "", errors.New("it is empty")
	}
	if len(token) > maxTokenBytes {
		return "", fmt.Errorf("it is longer than %d bytes, so it cannot be a token", maxTokenBytes)
	}
	if at := strings.IndexFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }); at >= 0 {
		return "", fmt.Errorf("character %d is a space, a line break or not ASCII; copy the token again from the Hetzner Console", at+1)
	}
	return token, nil
}

// ErrNoToken says that neither setting gives a token.
var ErrNoToken = errors.New("ROBOTLB_HCLOUD_TOKEN (--hcloud-token) is not set: set it to an API token of the Hetzner Cloud project, or name a file with the token in ROBOTLB_HCLOUD_TOKEN_FILE")

// Token returns the source of the Hetzner token, or an error that names the
// variable to set. It is apart from Resolve, since not every command needs one.
func (o Options) Token() (func() string, error) {
	if o.tokenFile == "" && o.token == nil {
		return nil, ErrNoToken
	}
	if o.tokenFile == "" {
		return o.token, nil
	}
	first, err := readToken(o.tokenFile)
	if err != nil {
		// The error omits the path, because a likely mistake is to put the token itself in this variable.
		return nil, fmt.Errorf("ROBOTLB_HCLOUD_TOKEN_FILE (--hcloud-token-file) must be the path of a file that holds the token: %w", err)
	}
	var last atomic.Pointer[string]
	last.Store(&first)
	// The file is read for every request, which is cheap by comparison. While it is being replaced
	// it may be missing or empty, and then the last token is used.
	return func() string {
		if token, err := readToken(o.tokenFile); err == nil {
			last.Store(&token)
		}
		return *last.Load()
	}, nil
}

func readToken(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", withoutPath(err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, 2*maxTokenBytes))
	if err != nil {
		return "", withoutPath(err)
	}
	return parseToken(string(text))
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
