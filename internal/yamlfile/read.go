// Package yamlfile reads YAML and JSON as people save them, for manifests and the policy. It gives the
// documents with their place in the file, and bounds their size with aliases written out.
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrTooLarge is wrapped by the error for a file that is past its limit.
var ErrTooLarge = errors.New("it is larger")

func tooLarge(limit int) error { return fmt.Errorf("%w than %d MiB", ErrTooLarge, limit>>20) }

// ReadFile is Read for a path. Its error leaves the path for the caller to name.
func ReadFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer file.Close()
	return Read(file, limit)
}

// Read returns at most limit bytes, and fails if there are more.
func Read(source io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(source, int64(limit)+1))
	if len(data) > limit {
		return nil, tooLarge(limit)
	}
	return data, withoutPath(err)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decode returns UTF-8 with plain line ends.
func decode(data []byte) (string, error) {
	valid, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	text := lineEnds.Replace(string(valid))
	if err != nil {
		return "", fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", strings.Count(text, "\n")+1)
	}
	// Files that were joined have a byte-order mark each.
	return strings.TrimPrefix(strings.ReplaceAll(text, "\n\uFEFF", "\n"), "\uFEFF"), nil
}
