// Package grafana holds Doorsill's dashboard. It has only its tests.
package grafana
