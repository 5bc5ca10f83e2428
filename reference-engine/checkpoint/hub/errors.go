package hub

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

// ErrUnavailable matches failures of the network, the hub or the cache's
// disk, as opposed to a request that can never succeed.
var ErrUnavailable = errors.New("the download is unavailable")

// outage is an error that matches ErrUnavailable.
type outage struct {
	error
	// transient says that trying again may help, after a pause of at least wait.
	transient bool
	wait      time.Duration
}

func (o outage) Is(target error) bool { return target == ErrUnavailable }
func (o outage) Unwrap() error        { return o.error }

// Unavailable marks err so that it matches ErrUnavailable.
func Unavailable(err error) error { return outage{error: err} }

func transient(err error) error { return outage{error: err, transient: true} }

func cacheError(err error) error {
	if err == nil {
		return nil
	}
	return Unavailable(fmt.Errorf("cannot use the cache (HF_HUB_CACHE moves it): %w", err))
}

// spentQuota finds the seconds until a quota is renewed. Every response has the header, so none must remain.
var spentQuota = regexp.MustCompile(`;\s*r=0\s*;\s*t=(\d+)`)

// askedPause returns how long a busy server wants to be left alone, or zero.
func askedPause(response *http.Response) time.Duration {
	match := spentQuota.FindStringSubmatch(response.Header.Get("RateLimit"))
	if match != nil && response.StatusCode == http.StatusTooManyRequests {
		seconds, _ := strconv.ParseUint(match[1], 10, 16) // The pattern admits only digits.
		return time.Duration(seconds+1) * time.Second     // The hub's figure is rounded.
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16) // Zero if absent or a date.
	return time.Duration(seconds) * time.Second
}

// refusal explains a response that is not a success.
func (c *Client) refusal(response *http.Response) error {
	status, code, message := response.StatusCode, response.Header.Get("X-Error-Code"), response.Header.Get("X-Error-Message")
	detail := fmt.Sprintf("HTTP %d", status)
	if message != "" {
		detail += fmt.Sprintf(", %.300q", message)
	}
	advice := "check that your token is valid and has access"
	if c.settings.Token == "" {
		advice = "set HF_TOKEN or run `hf auth login` (no token was sent)"
	}

	switch {
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= 500:
		return outage{
			error:     fmt.Errorf("%s is busy or down (%s)", c.settings.Endpoint.Host, detail),
			transient: true,
			wait:      askedPause(response),
		}
	case !c.isHub(response.Request.URL):
		// Download links are signed and expire, so asking the hub again can help.
		return transient(fmt.Errorf("the hub's file server %q refused the download (%s)", response.Request.URL.Host, detail))
	case code == "GatedRepo":
		return fmt.Errorf("the repository is gated: accept its terms on its page, then %s", advice)
	case code == "RevisionNotFound":
		return errors.New("the repository has no such branch, tag or commit")
	case code == "EntryNotFound":
		return fmt.Errorf("the hub does not have the file (%s)", detail)
	case message == "Invalid credentials in Authorization header":
		return errors.New("the hub rejects the token, which may have expired; set HF_TOKEN or run `hf auth login`")
	case code == "RepoNotFound", status == http.StatusUnauthorized, status == http.StatusNotFound:
		// The hub answers alike for both, to keep private names secret.
		return fmt.Errorf("no such local path, and the repository is missing or private (%s); "+
			"check the name, and if it is private, %s", detail, advice)
	case status == http.StatusForbidden:
		return fmt.Errorf("the hub denied access (%s); if the repository is gated or private, %s", detail, advice)
	}
	return Unavailable(fmt.Errorf("unexpected answer from %s (%s)", c.settings.Endpoint.Host, detail))
}
