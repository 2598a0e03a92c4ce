package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/ops"
	"github.com/doorsill/doorsill/internal/printable"
)

// Enough for a few hundred thousand dead letters.
const actionTimeout = 10 * time.Minute

// action is something that a button does.
type action struct {
	Path       string
	Verb, past string
	noun       string
	// Effect is what the user is asked to confirm.
	Effect string
	// Final says that it cannot be undone, and so is always confirmed.
	Final bool
	// count says how many targets select.
	count func(context.Context, targets) (uint64, error)
	// apply returns how many it dealt with, also beside an error.
	apply func(context.Context, targets) (int, error)
}

// targets are the named items or, without any, all that a filter selects.
type targets struct {
	items  []string
	filter ops.EventFilter
}

func (c *console) actions() []action {
	return []action{
		{
			Path: "/dead/retry", Verb: "Retry", past: "Retried", noun: "dead letter",
			Effect: "Each goes back to the consumer that gave up on it, with fresh attempts.",
			count:  c.counter(ops.InDead), apply: onDead(c.Ops.RetryDead),
		},
		{
			Path: "/dead/discard", Verb: "Discard", past: "Discarded", noun: "dead letter", Final: true,
			Effect: "A discarded event is never handled, unless you replay it while it is still stored.",
			count:  c.counter(ops.InDead), apply: onDead(c.Ops.DiscardDead),
		},
		{
			Path: "/held/release", Verb: "Release", past: "Released", noun: "held event", Final: true,
			Effect: "Each reaches the workers as a new event. If it is a replay, its effects happen twice.",
			count:  c.counter(ops.InHeld), apply: c.onHeld(func(ctx context.Context, seq uint64) error {
				_, err := c.Ops.ReleaseHeld(ctx, seq)
				return err
			}),
		},
		{
			Path: "/held/discard", Verb: "Discard", past: "Discarded", noun: "held event", Final: true,
			Effect: "Each is deleted for good, and no worker will see it.",
			count:  c.counter(ops.InHeld), apply: c.onHeld(c.Ops.DiscardHeld),
		},
		{
			Path: "/consumers/retry-now", past: "Ended the wait of", noun: "retrying event",
			apply: func(ctx context.Context, t targets) (int, error) { return eachItem(ctx, t.items, c.Ops.RetryNow) },
		},
	}
}

type confirmView struct {
	action
	Count uint64
	// Form is the request to repeat.
	Form url.Values
	Back string
	// Grown says that more are selected now than when the user last confirmed.
	Grown bool
}

func (c *console) perform(a action) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		t, err := c.parseTargets(r, a)
		if err != nil {
			c.respond(w, r, page{}, err)
			return
		}
		// A closed tab does not leave the job half done.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), actionTimeout)
		defer cancel()
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(actionTimeout + pageTimeout))

		if question, err := confirmation(ctx, r.PostForm, a, t); question != nil || err != nil {
			c.respond(w, r, *cmp.Or(question, &page{}), err)
			return
		}
		n, err := a.apply(ctx, t)
		c.logAction(r, t, n, err)
		if err != nil {
			c.respond(w, r, page{}, fmt.Errorf("%s, and then: %w", a.report(uint64(n)), err))
			return
		}
		back := localPath(r.PostForm.Get("back"))
		values := back.Query()
		values.Set("did", a.Path)
		values.Set("n", strconv.Itoa(n))
		back.RawQuery = values.Encode()
		http.Redirect(w, r, back.String(), http.StatusSeeOther)
	}
}

func (c *console) parseTargets(r *http.Request, a action) (targets, error) {
	if err := r.ParseForm(); err != nil {
		return targets{}, mistake{fmt.Errorf("the form cannot be read: %w", err)}
	}
	// A row's own button takes precedence over the rows that are ticked.
	if only := r.PostForm["only"]; len(only) > 0 {
		return targets{items: only}, nil
	}
	if r.PostForm.Get("all") == "" || a.count == nil {
		if len(r.PostForm["item"]) == 0 {
			return targets{}, mistake{errors.New("nothing is selected; go back and tick one or more")}
		}
		return targets{items: r.PostForm["item"]}, nil
	}
	q, err := c.parseQuery(r.PostForm)
	if err == nil && (q.Contains != "" || q.Within != "") {
		err = mistake{errors.New("a search by text or time cannot be acted on as a whole; tick the ones that you mean")}
	}
	return targets{filter: q.EventFilter}, err
}

// confirmation returns the page to show first, if any. It asks again when an
// action that cannot be undone would reach more than the user agreed to.
func confirmation(ctx context.Context, form url.Values, a action, t targets) (*page, error) {
	agreed, err := strconv.ParseUint(form.Get("confirmed"), 10, 64)
	confirmed := err == nil
	if !a.Final && (confirmed || len(t.items) > 0) {
		return nil, nil
	}
	n, err := a.count(ctx, t)
	if err != nil || confirmed && n <= agreed {
		return nil, err
	}
	form.Set("confirmed", strconv.FormatUint(n, 10))
	return &page{
		template: "confirm", Title: a.Verb + " " + ops.Count(n, a.noun) + "?", Section: path.Dir(a.Path),
		View: confirmView{action: a, Count: n, Form: form, Back: localPath(form.Get("back")).String(), Grown: confirmed},
	}, nil
}

func (c *console) logAction(r *http.Request, t targets, n int, err error) {
	logger := c.Logger.With("action", r.URL.Path, "remote", r.RemoteAddr, "count", n)
	if len(t.items) > 0 {
		logger = logger.With("items", printable.Line(strings.Join(t.items, ",")))
	} else {
		logger = logger.With("consumer", t.filter.Consumer, "source", t.filter.Source, "type", printable.Line(t.filter.Type))
	}
	if err != nil {
		logger.Error("console action failed", "error", err)
		return
	}
	logger.Info("console action")
}

func (a action) report(n uint64) string { return a.past + " " + ops.Count(n, a.noun) }

// notice words the outcome that [console.perform] left in a page's address.
func (c *console) notice(values url.Values) string {
	n, err := strconv.ParseUint(values.Get("n"), 10, 32)
	for _, a := range c.actions() {
		if err == nil && a.Path == values.Get("did") {
			return a.report(n) + "."
		}
	}
	return ""
}

func withoutNotice(u *url.URL) *url.URL {
	values := u.Query()
	values.Del("did")
	values.Del("n")
	return &url.URL{Path: u.Path, RawQuery: values.Encode()}
}
