package config

import (
	"reflect"
	"strings"
)

// variables returns the settings that differ between hosts, by field. The
// variable of "nats.url" is DOORSILL_NATS_URL.
func (c *Config) variables() map[string]reflect.Value {
	return map[string]reflect.Value{
		"listen":               reflect.ValueOf(&c.Listen),
		"tls.cert":             reflect.ValueOf(&c.TLS.Cert),
		"tls.key":              reflect.ValueOf(&c.TLS.Key),
		"trusted_proxies":      reflect.ValueOf(&c.TrustedProxies),
		"drain_delay":          reflect.ValueOf(&c.DrainDelay),
		"admin.listen":         reflect.ValueOf(&c.Admin.Listen),
		"admin.public_url":     reflect.ValueOf(&c.Admin.PublicURL),
		"admin.token":          reflect.ValueOf(&c.Admin.tokenVariable),
		"data_dir":             reflect.ValueOf(&c.DataDir),
		"log.level":            reflect.ValueOf(&c.Log.Level),
		"log.format":           reflect.ValueOf(&c.Log.Format),
		"nats.listen":          reflect.ValueOf(&c.NATS.Listen),
		"nats.url":             reflect.ValueOf(&c.NATS.URL),
		"nats.creds":           reflect.ValueOf(&c.NATS.Creds),
		"nats.tls.ca":          reflect.ValueOf(&c.NATS.TLS.CA),
		"nats.tls.cert":        reflect.ValueOf(&c.NATS.TLS.Cert),
		"nats.tls.key":         reflect.ValueOf(&c.NATS.TLS.Key),
		"stream.dedupe_window": reflect.ValueOf(&c.Stream.DedupeWindow),
		"stream.retention":     reflect.ValueOf(&c.Stream.Retention),
		"stream.max_bytes":     reflect.ValueOf(&c.Stream.MaxBytes),
		"stream.replicas":      reflect.ValueOf(&c.Stream.Replicas),
	}
}

func (c *Config) applyVariables(getenv func(string) string) error {
	for field, pointer := range c.variables() {
		name := "DOORSILL_" + strings.ToUpper(strings.ReplaceAll(field, ".", "_"))
		text := strings.TrimSpace(getenv(name))
		if text == "" {
			continue
		}
		c.origin.variables[field] = name
		if err := setFromVariable(pointer.Elem(), text); err != nil {
			return c.origin.errorf(field, "%v", err)
		}
	}
	return nil
}

// setFromVariable parts a list at its commas.
func setFromVariable(target reflect.Value, text string) error {
	if target.Kind() != reflect.Slice {
		return setScalar(target, text)
	}
	items := strings.Split(text, ",")
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		if err := setScalar(target.Index(i), strings.TrimSpace(item)); err != nil {
			return err
		}
	}
	return nil
}
