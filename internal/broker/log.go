package broker

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
)

// serverLog passes the server's log to slog, and keeps its fatal error.
type serverLog struct {
	logger *slog.Logger
	fatal  atomic.Pointer[string]
}

// The server's notices are its banner and start-up steps.
func (l *serverLog) Noticef(format string, args ...any) { l.Debugf(format, args...) }
func (l *serverLog) Debugf(format string, args ...any)  { l.logger.Debug(fmt.Sprintf(format, args...)) }
func (l *serverLog) Tracef(string, ...any)              {}

func (l *serverLog) Errorf(format string, args ...any) {
	// Expected after a reboot, since batches are staged in memory.
	if strings.Contains(format, "Failed restoring partial batch") {
		l.logger.Info("a crash cut a batch short; none of it had been acknowledged")
		return
	}
	l.logger.Error(fmt.Sprintf(format, args...))
}

func (l *serverLog) Warnf(format string, args ...any) {
	// These two are about choices made here, which an operator cannot act on.
	if strings.HasPrefix(format, "Maximum payloads over") || strings.HasPrefix(format, "Plaintext passwords") {
		return
	}
	l.logger.Warn(fmt.Sprintf(format, args...))
}

func (l *serverLog) Fatalf(format string, args ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, args...)))
}
