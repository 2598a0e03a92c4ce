package gateway

import (
	"context"
	"errors"
)

// runForwarders runs the configured forwarders until ctx ends.
func (g *gateway) runForwarders(context.Context) error {
	if len(g.startup.Forward) > 0 {
		return errors.New("forward: this build cannot forward events")
	}
	return nil
}
