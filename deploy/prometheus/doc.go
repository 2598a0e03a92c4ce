// Package prometheus holds Doorsill's alert rules. It has only their tests.
package prometheus
