package azure

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"

	"github.com/lakearchive/lakearchive/lake"
)

// accountKind is what the kind of storage account decides.
type accountKind struct {
	hierarchical bool
	noTiers      bool // premium and general-purpose v1 accounts
}

// account learns what the storage account offers: access tiers and the Data Lake API.
type account struct {
	client *client

	mu    sync.Mutex
	known *accountKind

	listedPaths atomic.Bool // a listing had fields that only hierarchical accounts send
	listedBlobs atomic.Bool // a listing had a blob without them
	renamed     atomic.Bool // a rename has succeeded
	pathsFailed atomic.Bool // the Data Lake API cannot be used from here
	noTiers     atomic.Bool // the account has refused a tier, or said that it has none
}

// kind asks the account once. No data role may ask that, nor may
// some kinds of SAS; then listings and refusals tell, if they can.
func (a *account) kind(ctx context.Context) (accountKind, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.known == nil {
		info, err := a.client.blobs.GetAccountInfo(ctx, nil)
		if err != nil && !hasStatus(err, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound) {
			return accountKind{}, err
		}
		a.known = &accountKind{
			hierarchical: value(info.IsHierarchicalNamespaceEnabled),
			noTiers:      strings.HasPrefix(string(value(info.SKUName)), "Premium") || value(info.AccountKind) == "Storage",
		}
	}
	return *a.known, nil
}

// isHierarchical reports whether the Data Lake API can be used. A listing mostly shows
// that, since "List Blobs" gives each blob of a hierarchical account a ResourceType.
func (a *account) isHierarchical(ctx context.Context) (bool, error) {
	if a.listedPaths.Load() || a.listedBlobs.Load() {
		return a.listedPaths.Load() && !a.pathsFailed.Load(), nil
	}
	kind, err := a.kind(ctx)
	return kind.hierarchical && !a.pathsFailed.Load(), err
}

// accessTier returns the tier to send, or nil for the account's default.
func (a *account) accessTier(ctx context.Context, tier lake.Tier) (*blob.AccessTier, error) {
	tier, err := ParseTier(string(tier))
	if err != nil || tier == lake.DefaultTier {
		return nil, err
	}
	kind, err := a.kind(ctx)
	switch {
	case err != nil:
		return nil, err
	case kind.noTiers || a.noTiers.Load():
		a.goWithoutTiers()
		return nil, nil
	case tier == lake.Hot:
		return new(blob.AccessTierHot), nil
	case tier == lake.Cold:
		return new(blob.AccessTierCold), nil
	}
	return new(blob.AccessTierCool), nil
}

// withTier calls write with the tier, and again without it if the service finds
// that request bad. Files get their tier after the commit point, where a refusal
// would otherwise stop every later run too. The code of the refusal differs with
// the call and the kind of account, so the second try decides.
func (a *account) withTier(tier *blob.AccessTier, write func(*blob.AccessTier) (lake.Entry, error)) (lake.Entry, error) {
	entry, err := write(tier)
	refused := hasStatus(err, http.StatusBadRequest) || hasCode(err, "BlobAccessTierNotSupportedForAccountType", "InvalidBlobTier")
	if tier == nil || !refused {
		return entry, err
	}
	entry, err = write(nil)
	if err == nil {
		a.goWithoutTiers()
	}
	return entry, err
}

func (a *account) goWithoutTiers() {
	warned := a.noTiers.Swap(true)
	if !warned && a.client.options.Warn != nil {
		a.client.options.Warn("the storage account does not offer the archive tier that was chosen, as premium and " +
			"general-purpose v1 accounts have no tiers; archived files stay in its default tier")
	}
}

// pathsAreClosed reports whether err shows that the Data Lake API cannot be used
// from here: a private endpoint, a proxy or a SAS may admit the Blob API alone.
func (a *account) pathsAreClosed(err error) bool {
	if err != nil && asResponse(err) == nil {
		return !a.client.pathsAnswered.Load()
	}
	return hasStatus(err, http.StatusUnauthorized, http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusNotImplemented) ||
		hasCode(err, "EndpointUnsupportedAccountFeatures")
}

// SetTier implements lake.Store. "Set Blob Tier" leaves the ETag as it is.
func (s *Store) SetTier(ctx context.Context, name string, tier lake.Tier) error {
	key, err := s.client.key(name)
	if err != nil {
		return err
	}
	wanted, err := s.account.accessTier(ctx, tier)
	if err == nil {
		_, err = s.account.withTier(wanted, func(tier *blob.AccessTier) (_ lake.Entry, err error) {
			if tier != nil {
				_, err = s.client.blobs.NewBlobClient(key).SetTier(ctx, *tier, nil)
			}
			return lake.Entry{}, err
		})
	}
	return s.client.explain("set the tier of", name, err)
}
