package console

import (
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

const signInPath = "/sign-in"

// Anyone who reaches the port can fail to sign in, and must not fill the log.
var failedSignIns = rate.Sometimes{First: 10, Interval: time.Second}

type signInView struct {
	Problem string
	// Back is the page to return to.
	Back string
}

func (c *console) requireSession(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.signedIn(r) {
			next.ServeHTTP(w, r)
			return
		}
		view := signInView{}
		if r.Method == http.MethodGet {
			view.Back = r.URL.RequestURI()
		}
		c.askToSignIn(w, view)
	})
}

func (c *console) signedIn(r *http.Request) bool {
	if bearer, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok && c.Token.is(bearer) {
		return true
	}
	cookie, err := r.Cookie(c.Token.cookieName())
	return err == nil && c.Token.honours(forSession, cookie.Value, time.Now())
}

func (c *console) askToSignIn(w http.ResponseWriter, view signInView) {
	w.Header().Set("WWW-Authenticate", `Bearer realm="doorsill"`)
	c.render(w, http.StatusUnauthorized, frame{page: page{template: "signin", Title: "Sign in", View: view}})
}

func (c *console) followLink(w http.ResponseWriter, r *http.Request) {
	switch pass := r.URL.Query().Get("pass"); {
	case c.Token.honours(forLink, pass, time.Now()):
		c.beginSession(w, r, "/")
	case c.signedIn(r):
		http.Redirect(w, r, "/", http.StatusSeeOther)
	case pass == "":
		c.askToSignIn(w, signInView{})
	default:
		c.refuseSignIn(w, r, signInView{Problem: "This link has expired, or is for another gateway. Print a new one."})
	}
}

func (c *console) submitToken(w http.ResponseWriter, r *http.Request) {
	if back := r.PostFormValue("back"); c.Token.is(strings.TrimSpace(r.PostFormValue("token"))) {
		c.beginSession(w, r, back)
	} else {
		c.refuseSignIn(w, r, signInView{Problem: "That is not this gateway's token.", Back: back})
	}
}

func (c *console) refuseSignIn(w http.ResponseWriter, r *http.Request, view signInView) {
	failedSignIns.Do(func() { c.Logger.Warn("console sign-in refused", "remote", r.RemoteAddr) })
	c.askToSignIn(w, view)
}

func (c *console) beginSession(w http.ResponseWriter, r *http.Request, back string) {
	c.Logger.Info("console sign-in", "remote", r.RemoteAddr)
	c.setCookie(w, c.Token.pass(forSession, time.Now().Add(sessionLifetime)), int(sessionLifetime.Seconds()))
	http.Redirect(w, r, localPath(back).String(), http.StatusSeeOther)
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	c.setCookie(w, "", -1)
	http.Redirect(w, r, signInPath, http.StatusSeeOther)
}

func (c *console) setCookie(w http.ResponseWriter, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: c.Token.cookieName(), Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true,
		Secure: c.admin.URL().Scheme == "https",
		// Not Strict, so that a link in an alert opens signed in. No GET changes anything.
		SameSite: http.SameSiteLaxMode,
	})
}
