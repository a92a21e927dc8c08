package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/lakearchive/lakearchive/cmd/internal/config"
	"github.com/lakearchive/lakearchive/cmd/internal/notify"
	"github.com/lakearchive/lakearchive/internal/redact"
	"github.com/lakearchive/lakearchive/lake/azure"
)

// newAnnouncer returns what sends a notice by every channel of the config. One
// delivery is enough: trying again would repeat it there after every run.
// Without a channel it returns nil.
func newAnnouncer(inv *invocation) (func(ctx context.Context, job string, failure error) error, error) {
	channels, err := noticeChannels(inv.config)
	if err != nil || len(channels) == 0 {
		return nil, err
	}
	return func(ctx context.Context, job string, failure error) error {
		notice := notify.Notice{Job: job, Lake: lakeInNotices(inv), Time: inv.now()}
		notice.Host, _ = os.Hostname() // only informs
		if failure != nil {
			notice.Cause = inv.out.Redact(failure.Error())
		}
		var errs []error
		delivered := false
		for _, channel := range channels {
			err := channel.Send(ctx, notice)
			if err != nil {
				errs = append(errs, err)
			}
			delivered = delivered || err == nil || errors.Is(err, notify.ErrInPart)
		}
		if !delivered {
			return errors.Join(errs...)
		}
		for _, err := range errs {
			inv.out.Warn("%v", err)
		}
		inv.out.Note("Sent a notice about %s.", job)
		return nil
	}, nil
}

// lakeInNotices returns "" if there is no lake, or if its name may hold a secret.
func lakeInNotices(inv *invocation) string {
	location, err := inv.lakeLocation()
	if azure.IsLocation(location) {
		return azure.Redact(location)
	}
	folder, _, _ := strings.Cut(location, "?")
	if err != nil || !redact.IsPlain(folder) {
		return ""
	}
	absolute, _ := filepath.Abs(folder) // only informs
	return absolute
}

func noticeChannels(c *config.Config) ([]notify.Channel, error) {
	var channels []notify.Channel
	add := func(secret config.Secret, open func(address string) (notify.Channel, error)) error {
		address, err := secret.Value()
		if err != nil || address == "" {
			return err
		}
		channel, err := open(address)
		if err != nil {
			return &config.Error{Path: c.Path, Err: fmt.Errorf("notify: %w", err)}
		}
		channels = append(channels, channel)
		return nil
	}
	err := errors.Join(
		add(c.Notify.Webhook, func(address string) (notify.Channel, error) { return notify.NewWebhook(address) }),
		add(c.Notify.SMTP, func(address string) (notify.Channel, error) {
			return notify.NewMail(address, c.Notify.From, c.Notify.To)
		}),
	)
	return channels, err
}
