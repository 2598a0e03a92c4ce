package config_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheAdminTokenIsGeneratedOnceAndKeptPrivate(t *testing.T) {
	c := mustLoad(t, oneSource)
	_, err := c.AdminToken()
	require.ErrorContains(t, err, "`doorsill serve` writes one")

	generated, err := c.EnsureAdminToken()
	require.NoError(t, err)
	again, err := c.EnsureAdminToken()
	require.NoError(t, err)
	assert.Equal(t, generated, again)
	file, err := os.Stat("data/admin-token")
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, file.Mode().Perm())

	require.NoError(t, os.WriteFile("data/admin-token", nil, 0o600))
	replaced, err := c.EnsureAdminToken()
	require.NoError(t, err)
	assert.Len(t, replaced, len(generated), "an empty file must not give an empty token")
}

func TestAnAdminTokenThatIsSetIsNeverReplacedByAGeneratedOne(t *testing.T) {
	const text = oneSource + "admin: {token: {env: MY_TOKEN}}\n"
	_, err := mustLoad(t, text).EnsureAdminToken()
	require.ErrorContains(t, err, "admin.token: the variable MY_TOKEN is empty")

	t.Setenv("MY_TOKEN", "hunter2")
	_, err = mustLoad(t, text).EnsureAdminToken()
	require.ErrorContains(t, err, "16 characters or more")
	assert.NotContains(t, err.Error(), "hunter2")

	t.Setenv("DOORSILL_ADMIN_TOKEN", "the variable comes first")
	token, err := mustLoad(t, text).EnsureAdminToken()
	require.NoError(t, err)
	assert.Equal(t, "the variable comes first", token)
	assert.NoDirExists(t, "data")
}

func TestOnlyAnAdminTokenThatIsSetIsChecked(t *testing.T) {
	require.NoError(t, mustLoad(t, oneSource).CheckAdminToken())
	t.Setenv("DOORSILL_ADMIN_TOKEN", "short")
	assert.ErrorContains(t, mustLoad(t, oneSource).CheckAdminToken(), "16 characters or more")
}

func TestTheConsolesURL(t *testing.T) {
	assert.Equal(t, "http://127.0.0.1:9", mustLoad(t, oneSource+`admin: {listen: ":9"}`).Admin.URL().String())
	assert.Equal(t, "https://a.example:8443", mustLoad(t, oneSource+`admin: {public_url: "https://A.example:8443/"}`).Admin.URL().String())
	for _, bad := range []string{"a.example", "https://a.example/console", "https://user:pass@a.example", "ftp://a.example"} {
		_, err := load(t, oneSource+`admin: {public_url: "`+bad+`"}`)
		assert.ErrorContains(t, err, "admin.public_url: write a URL without a path", bad)
	}
}
