package sysctl

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParse(t *testing.T) {
	settings, valid := Parse("# a\r\n ; b\nvm.swappiness=1\n-vm/swappiness = 2\r\nnet.ipv4.conf.eth0/200.forwarding = 1\n" +
		"-net.ipv4.conf.all.rp_filter\n/../../etc/passwd = x")
	assert.True(t, valid)
	assert.Equal(t, map[string]Setting{
		"vm/swappiness":                     {Value: "2"},
		"net/ipv4/conf/eth0.200/forwarding": {Value: "1"},
		"net/ipv4/conf/all/rp_filter":       {Excluded: true},
		"etc/passwd":                        {Value: "x"},
	}, settings)

	for _, text := range []string{"vm.swappiness 1", "= 1", "-", ". = 1"} {
		_, valid = Parse(text)
		assert.False(t, valid, text)
	}
}
