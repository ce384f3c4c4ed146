package forge_test

import (
	"context"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/notify/forge"
	"github.com/simmer-gitops/simmer/internal/notify/forge/forgetest"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

// topMarker is frozen: with another, Simmer would not find the comments that it has written.
const topMarker = "<!-- simmer-plan cdb4ee2aea69cc6a -->\n\n"

func eachForge(t *testing.T, test func(*testing.T, forge.Kind, *forgetest.Server)) {
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab, forge.Gitea} {
		t.Run(string(kind), func(t *testing.T) { test(t, kind, forgetest.New(t, kind)) })
	}
}

func comment(ctx context.Context, variables map[string]string, folder, text string) error {
	pull, err := forge.FromEnvironment(func(name string) string { return variables[name] })
	if err != nil {
		return err
	}
	return pull.Comment(ctx, folder, func(limit int) string { return text[:min(len(text), limit)] })
}

// bystander is a server that no request may reach.
func bystander(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s reached another host", r.URL) }))
	t.Cleanup(server.Close)
	return server.URL
}

func TestSecondRunEditsItsOwnCommentOnPageThree(t *testing.T) {
	for _, personal := range []bool{false, true} {
		eachForge(t, func(t *testing.T, _ forge.Kind, server *forgetest.Server) {
			server.Change(func(b *forgetest.Behaviour) { b.Personal, b.LinkHost = personal, bystander(t) })
			chatter := slices.Repeat([]forgetest.Comment{{Body: topMarker + "a copy"}, {Body: "> " + topMarker + "a quote", Own: true}}, 110)
			server.Add(chatter...)
			job := server.Variables(false)
			require.NoError(t, comment(t.Context(), job, ".", "first"))
			require.NoError(t, comment(t.Context(), job, "edge -->", "other folder"))
			server.Add(chatter...)
			want := server.Comments()
			require.Len(t, want, 442)
			assert.Equal(t, topMarker+"first", want[220].Body)

			require.NoError(t, comment(t.Context(), job, ".", "second"))
			want[220].Body = topMarker + "second"
			assert.Equal(t, want, server.Comments())
		})
	}
}

func TestNoCommentOfARaceStaysStale(t *testing.T) {
	server := forgetest.New(t, forge.GitHub)
	server.Add(forgetest.Comment{Body: topMarker + "a", Own: true}, forgetest.Comment{Body: topMarker + "b", Own: true})
	require.NoError(t, comment(t.Context(), server.Variables(false), ".", "c"))
	assert.Equal(t, slices.Repeat([]forgetest.Comment{{Body: topMarker + "c", Own: true}}, 2), server.Comments())

	server.Change(func(b *forgetest.Behaviour) { b.ReadOnly = true })
	assert.NoError(t, comment(t.Context(), server.Variables(false), ".", "c"), "the same text is not written again")
}

func TestCommentFillsTheLimitAndNoMore(t *testing.T) {
	eachForge(t, func(t *testing.T, kind forge.Kind, server *forgetest.Server) {
		require.NoError(t, comment(t.Context(), server.Variables(false), ".", strings.Repeat("x", 2<<20)))
		assert.Equal(t, map[forge.Kind]int{forge.GitHub: 65536, forge.GitLab: 1000000, forge.Gitea: 65536}[kind], len(server.Comments()[0].Body))
	})
}

func TestTokensThatCannotWrite(t *testing.T) {
	eachForge(t, func(t *testing.T, _ forge.Kind, server *forgetest.Server) {
		server.Change(func(b *forgetest.Behaviour) { b.ReadOnly = true })
		require.ErrorIs(t, comment(t.Context(), server.Variables(true), ".", "plan"), forge.ErrReadOnly)

		job := server.Variables(false)
		for token, want := range map[string]string{"": "_TOKEN to a token", "marker-old": "Bearer [token]; check that", "marker\nx": "must hold one token"} {
			job["GITHUB_TOKEN"], job["GITLAB_TOKEN"] = token, token
			err := comment(t.Context(), job, ".", "plan")
			require.ErrorContains(t, err, want)
			require.NotErrorIs(t, err, forge.ErrReadOnly)
			assert.NotContains(t, err.Error(), "marker")
		}
	})
}

func TestJobsWithNoPullRequest(t *testing.T) {
	push := filepath.Join(t.TempDir(), "event.json")
	require.NoError(t, os.WriteFile(push, []byte(`{"ref": "refs/heads/main"}`), 0o600))
	for want, job := range map[string]map[string]string{
		"-o markdown":         {},
		"merge_request_event": {"GITLAB_CI": "true"},
		"pull_request event":  {"FORGEJO_ACTIONS": "true", "GITHUB_EVENT_PATH": push},
		"GITHUB_EVENT_PATH":   {"GITHUB_ACTIONS": "true"},
		"CI_API_V4_URL":       {"GITLAB_CI": "true", "CI_MERGE_REQUEST_IID": "7"},
	} {
		assert.ErrorContains(t, comment(t.Context(), job, ".", "plan"), want)
	}
}

func TestRedirectsStayOnTheHostAndKeepTheMethod(t *testing.T) {
	for method, target := range map[string]string{http.MethodGet: bystander(t) + "/?t=" + forgetest.Token, http.MethodPost: "/api/v4/user"} {
		server := forgetest.New(t, forge.GitLab)
		server.Change(func(b *forgetest.Behaviour) {
			b.Before = func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method == method {
					http.Redirect(w, r, target, http.StatusMovedPermanently)
				}
				return r.Method == method
			}
		})
		err := comment(t.Context(), server.Variables(false), ".", "plan")
		require.ErrorContains(t, err, "not followed")
		assert.NotContains(t, err.Error(), forgetest.Token)
	}
}

func TestRateLimitsAreWaitedOutWithinBounds(t *testing.T) {
	limited := func(times int, after string, then func()) *forgetest.Server {
		server := forgetest.New(t, forge.GitHub)
		server.Change(func(b *forgetest.Behaviour) {
			b.Before = func(w http.ResponseWriter, _ *http.Request) bool {
				times--
				if times >= 0 {
					w.Header().Set("Retry-After", after)
					w.WriteHeader(http.StatusForbidden)
					then()
				}
				return times >= 0
			}
		})
		return server
	}
	brief := limited(3, "0", func() {})
	require.NoError(t, comment(t.Context(), brief.Variables(false), ".", "plan"))
	assert.Len(t, brief.Comments(), 1)

	for _, server := range []*forgetest.Server{limited(100, "0", func() {}), limited(1, "3600", func() {})} {
		err := comment(t.Context(), server.Variables(false), ".", "plan")
		require.ErrorContains(t, err, "rate limit")
		require.NotErrorIs(t, err, forge.ErrReadOnly)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	assert.ErrorIs(t, comment(ctx, limited(1, "100", cancel).Variables(false), ".", "plan"), context.Canceled)
}

func TestStatusesFollowARolloutAndARotatedToken(t *testing.T) {
	eachForge(t, func(t *testing.T, kind forge.Kind, server *forgetest.Server) {
		file := filepath.Join(t.TempDir(), "token")
		require.NoError(t, os.WriteFile(file, []byte(forgetest.Token), 0o600))
		site, _, _ := strings.Cut(server.API, "/api/")
		project, err := forge.Open(forge.Location{Kind: kind, Remote: site + "/" + forgetest.Project + ".git"}, forge.TokenFile(file))
		require.NoError(t, err)

		var shown []string
		for _, state := range []plan.State{plan.Waiting, plan.Paused, plan.Progressing, plan.Waiting, plan.Failed, plan.Succeeded, plan.Superseded} {
			require.NoError(t, os.WriteFile(file, []byte(state+"\n"), 0o600))
			server.Change(func(b *forgetest.Behaviour) { b.Token = string(state) })
			require.NoError(t, project.SetStatus(t.Context(), "edge", forgetest.Head, plan.Status{State: state, Reason: "🔥\n" + strings.Repeat("é", 200)}))
			last := server.Statuses()[len(server.Statuses())-1]
			assert.Equal(t, "simmer/edge", last.Context)
			assert.Contains(t, last.Description, string(state)+`: ?\né`)
			shown = append(shown, last.State)
		}
		assert.Equal(t, map[forge.Kind]string{
			forge.GitHub: "pending pending pending pending failure success error",
			forge.GitLab: "pending pending running pending failed success canceled",
			forge.Gitea:  "pending pending pending pending failure success warning",
		}[kind], strings.Join(shown, " "))
	})
}

func TestOwnCertificateAuthority(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) }))
	defer server.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	set := func(caFile string) error {
		at := forge.Location{Kind: forge.Gitea, Remote: server.URL + "/a/b", CAFile: caFile}
		project, err := forge.Open(at, func() (string, error) { return forgetest.Token, nil })
		require.NoError(t, err)
		return project.SetStatus(t.Context(), "edge", forgetest.Head, plan.Status{State: plan.Succeeded})
	}
	require.ErrorContains(t, set(""), "certificate")
	require.NoError(t, set(authority))
}
