// Package hub lists and downloads files from the Hugging Face Hub, into the
// same cache that Python's huggingface_hub uses.
package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
)

const (
	defaultEndpoint   = "https://huggingface.co"
	defaultTimeout    = 10 * time.Second
	longestTimeout    = 24 * time.Hour
	defaultRetryDelay = 500 * time.Millisecond
)

// Settings say where the hub and the cache are, and how patient to be.
type Settings struct {
	Endpoint *url.URL
	Cache    string
	Token    string
	Offline  bool

	// The timeouts bound a silence, not a whole transfer.
	MetadataTimeout time.Duration
	DownloadTimeout time.Duration
	// RetryDelay is the first pause after a failure; each next one is twice as long.
	RetryDelay time.Duration
}

// SettingsFromEnvironment reads the variables that huggingface_hub reads.
func SettingsFromEnvironment() (Settings, error) {
	settings := Settings{
		Offline:    isTrue(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))),
		RetryDelay: defaultRetryDelay,
	}
	home := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache"), "huggingface"))

	var failures [5]error
	settings.Endpoint, failures[0] = endpoint()
	settings.Cache, failures[1] = expand(
		cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(home, "hub")))
	settings.Token, failures[2] = token(home)
	settings.MetadataTimeout, failures[3] = timeout("HF_HUB_ETAG_TIMEOUT")
	settings.DownloadTimeout, failures[4] = timeout("HF_HUB_DOWNLOAD_TIMEOUT")
	return settings, cmp.Or(failures[:]...)
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

// expand replaces a leading ~ and any variables that are set.
func expand(path string) (string, error) {
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("cannot find the Hugging Face cache, so set HF_HOME: %w", err)
		}
		path = filepath.Join(home, path[1:])
	}
	return os.Expand(path, func(name string) string {
		if value, set := os.LookupEnv(name); set {
			return value
		}
		return "$" + name
	}), nil
}

func endpoint() (*url.URL, error) {
	address, err := url.Parse(strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), defaultEndpoint), "/"))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		// The value is left out because it may hold a password.
		return nil, errors.New("HF_ENDPOINT must be an http:// or https:// URL")
	}
	return address, nil
}

func token(home string) (string, error) {
	if isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		return "", nil
	}
	value := strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN")))
	if value == "" {
		var err error
		if value, err = tokenFile(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home, "token"))); err != nil {
			return "", fmt.Errorf("reading the Hugging Face token: %w", err)
		}
	}
	if strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("the Hugging Face token holds a space or an unprintable character; check HF_TOKEN and the token file")
	}
	return value, nil
}

// tokenFile returns no token if the file is absent or is another user's, as
// it can be when HF_HOME is shared.
func tokenFile(path string) (string, error) {
	path, err := expand(path)
	if err != nil {
		return "", nil //nolint:nilerr // With no home folder there is no token file.
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return "", nil
	}
	return strings.TrimSpace(string(disk.AsText(data))), err
}

func timeout(variable string) (time.Duration, error) {
	text := cmp.Or(os.Getenv(variable), "0")
	seconds, err := strconv.ParseFloat(text, 64)
	if valid := err == nil && seconds >= 0; !valid {
		return 0, fmt.Errorf("%s must be a number of seconds, not %q", variable, text)
	}
	return cmp.Or(time.Duration(min(seconds, longestTimeout.Seconds())*float64(time.Second)), defaultTimeout), nil
}
