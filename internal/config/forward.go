package config

import (
	"net/url"
	"time"
)

// Forward is one entry of `forward`.
type Forward struct {
	URL         string        `yaml:"url"`
	Sources     []string      `yaml:"sources"`
	Types       []string      `yaml:"types"`
	Secrets     []Secret      `yaml:"secrets"`
	Timeout     time.Duration `yaml:"timeout"`
	Concurrency int           `yaml:"concurrency"`
}

func (c *Config) validateForward(p *problems, name string) {
	field, forward := "forward."+name, c.Forward[name]
	target, err := url.Parse(forward.URL)
	p.require(err == nil && target.Host != "" && (target.Scheme == "http" || target.Scheme == "https"), field+".url", "write a URL such as http://127.0.0.1:3000/webhooks")
	p.secrets(field+".secrets", forward.Secrets)
}
