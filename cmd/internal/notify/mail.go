package notify

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"

	"github.com/lakearchive/lakearchive/internal/redact"
)

// Mail sends notices as plain text.
type Mail struct {
	host    string
	options []mail.Option
	from    string
	to      []string
}

// NewMail checks its arguments and makes no connection. The server is
// smtp://[user:password@]host[:587], which must offer STARTTLS unless it is
// this machine or the address ends in ?tls=off, or smtps://...[:465]. From
// defaults to the user, if that is an address, or else to the first recipient.
func NewMail(server, from string, to []string) (*Mail, error) {
	address, err := redact.ParseURL(server)
	if err != nil || address.Hostname() == "" || address.Scheme != "smtp" && address.Scheme != "smtps" {
		return nil, errors.New("the mail server is not of the form smtp://user:password@host:587 or smtps://...; percent-encode signs in the password")
	}
	options, err := connectionOptions(address)
	if err != nil {
		return nil, err
	}
	m := &Mail{host: address.Hostname(), options: options, from: from, to: to}
	switch user := address.User.Username(); {
	case len(to) == 0:
		return nil, errors.New("mail needs a recipient")
	case from != "":
	case strings.Contains(user, "@"):
		m.from = user
	default:
		m.from = to[0]
	}
	if _, err := m.compose(Notice{}); err != nil {
		return nil, err
	}
	return m, nil
}

func connectionOptions(address *url.URL) ([]mail.Option, error) {
	options := []mail.Option{mail.WithTimeout(sendTimeout)}
	port := 587
	local := address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()
	switch {
	case address.RawQuery != "" && (address.RawQuery != "tls=off" || address.Scheme == "smtps"):
		return nil, errors.New("the mail server's only option is ?tls=off, on an smtp:// address")
	case address.Scheme == "smtps":
		port = 465
		options = append(options, mail.WithSSL())
	case address.RawQuery != "" && address.User != nil && !local:
		return nil, errors.New("with ?tls=off the mail password would cross the network in clear; drop one or the other")
	case address.RawQuery != "" || local:
		options = append(options, mail.WithTLSPolicy(mail.NoTLS))
	default:
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory))
	}
	if address.Port() != "" {
		var err error
		if port, err = strconv.Atoi(address.Port()); err != nil || port < 1 || port > 65535 {
			return nil, errors.New("the mail server's port is not from 1 to 65535")
		}
	}
	if password, _ := address.User.Password(); address.User != nil {
		options = append(options, mail.WithUsername(address.User.Username()), mail.WithPassword(password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	}
	return append(options, mail.WithPort(port)), nil
}

// compose makes a message for each recipient, since the library gives a message
// up if the server refuses any one of its recipients.
func (m *Mail) compose(n Notice) ([]*mail.Msg, error) {
	var messages []*mail.Msg
	for _, to := range m.to {
		message := mail.NewMsg()
		if err := message.To(to); err != nil {
			return nil, fmt.Errorf("%w; list the recipients as in to: [a@example.com, b@example.com]", err)
		}
		if err := message.From(m.from); err != nil {
			return nil, err
		}
		message.Subject(n.subject())
		message.SetBodyString(mail.TypeTextPlain, strings.Join(n.paragraphs(), "\n\n")+"\n")
		messages = append(messages, message)
	}
	return messages, nil
}

// Send delivers to every recipient that the server accepts. If that is only
// some, the error matches ErrInPart.
func (m *Mail) Send(ctx context.Context, n Notice) error {
	messages, err := m.compose(n)
	if err != nil {
		return err
	}
	client, err := mail.NewClient(m.host, m.options...)
	if err == nil {
		err = client.DialAndSendWithContext(ctx, messages...)
	}
	// An error while saying goodbye takes no message back.
	undelivered := len(slices.DeleteFunc(messages, (*mail.Msg).IsDelivered))
	if undelivered == 0 {
		return nil
	}
	if isSignInRefused(err) {
		err = fmt.Errorf("%w; check the user and password; Microsoft 365 refuses passwords for SMTP unless an administrator "+
			"allows them, so there use notify's webhook, or a relay that needs no password", err)
	}
	if undelivered < len(m.to) {
		err = fmt.Errorf("%w; %w", err, ErrInPart)
	}
	return fmt.Errorf("send the notice through the mail server %s: %w", m.host, err)
}

// isSignInRefused knows the replies of RFC 4954, and Microsoft 365's 550 5.7.30
// for a tenant that no longer takes passwords at all.
func isSignInRefused(err error) bool {
	reply, ok := errors.AsType[*textproto.Error](err)
	return ok && (slices.Contains([]int{530, 534, 535}, reply.Code) || strings.HasPrefix(reply.Msg, "5.7.30 "))
}
