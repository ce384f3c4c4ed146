package download

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
)

// errStalled ends a download that delivers nothing for stallTimeout.
var errStalled = fmt.Errorf("the server sent nothing for %s", stallTimeout)

// statusError is an answer other than 200.
type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(e), http.StatusText(int(e)))
}

// IsTemporary reports whether an error of Get lies with the network or the server, so that the same request may work
// later. A missing file, a refused credential or a wrong digest is not temporary.
func IsTemporary(err error) bool {
	if status, answered := errors.AsType[statusError](err); answered {
		return status >= http.StatusInternalServerError ||
			status == http.StatusRequestTimeout ||
			status == http.StatusTooManyRequests
	}
	// A bare net.Error would also match the error of a full disk.
	_, ofConnection := errors.AsType[*net.OpError](err)
	_, ofLookup := errors.AsType[*net.DNSError](err)
	cutShort := errors.Is(err, errStalled) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	return ofConnection || ofLookup || cutShort
}
