package azure

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/lakearchive/lakearchive/lake"
)

// List implements lake.Reader. It fetches every page before it yields, because
// a hierarchical account sorts the slash before all other characters.
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[lake.Entry, error] {
	return func(yield func(lake.Entry, error) bool) {
		var found listing
		pager := s.client.blobs.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{
			Prefix: new(s.client.prefix + prefix), Include: container.ListBlobsInclude{Metadata: true},
		})
		for pager.More() {
			page, err := pager.NextPage(ctx)
			if err != nil {
				yield(lake.Entry{}, s.client.explain("list", s.describe(prefix), err))
				return
			}
			s.collect(&found, value(page.Segment).BlobItems)
		}
		for _, file := range found.sortedFiles() {
			if !yield(file, nil) {
				return
			}
		}
	}
}

// Children implements lake.Reader.
func (s *Store) Children(ctx context.Context, folder string) (files []lake.Entry, folders []string, err error) {
	prefix := s.client.prefix
	if folder != "" {
		prefix += strings.TrimSuffix(folder, "/") + "/"
	}
	var found listing
	pager := s.client.blobs.NewListBlobsHierarchyPager("/", &container.ListBlobsHierarchyOptions{
		Prefix: &prefix, Include: container.ListBlobsInclude{Metadata: true},
	})
	for pager.More() {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return nil, nil, s.client.explain("list", s.describe(folder), err)
		}
		s.collect(&found, value(page.Segment).BlobItems)
		for _, below := range value(page.Segment).BlobPrefixes {
			found.folderKeys = append(found.folderKeys, value(below.Name))
		}
	}
	for _, key := range found.folderKeys {
		if name := strings.TrimSuffix(strings.TrimPrefix(key, prefix), "/"); name != "" {
			folders = append(folders, name)
		}
	}
	slices.Sort(folders)
	return found.sortedFiles(), slices.Compact(folders), nil
}

// describe names a folder in a message, where "" is the lake itself.
func (s *Store) describe(folder string) string {
	if folder == "" {
		return s.display
	}
	return folder
}

type listing struct {
	files      []lake.Entry
	folderKeys []string
}

func (l listing) sortedFiles() []lake.Entry {
	slices.SortFunc(l.files, func(a, b lake.Entry) int { return strings.Compare(a.Name, b.Name) })
	return l.files
}

// collect sorts one page into files and the empty blobs that stand for folders.
func (s *Store) collect(found *listing, items []*container.BlobItem) {
	for _, item := range items {
		key, props := value(item.Name), value(item.Properties)
		if props.ResourceType != nil {
			s.account.listedPaths.Store(true)
		} else if item.Properties != nil {
			s.account.listedBlobs.Store(true)
		}
		size := value(props.ContentLength)
		if value(props.ResourceType) == "directory" || size == 0 && (isFolder(item.Metadata) || strings.HasSuffix(key, "/")) {
			found.folderKeys = append(found.folderKeys, key)
			continue
		}
		found.files = append(found.files, lake.Entry{
			Name: strings.TrimPrefix(key, s.client.prefix), Size: size, Version: versionOf(props.ETag), Modified: value(props.LastModified),
			Tier: tierOf(props),
		})
	}
}

// tierOf returns a blob's tier if that is Cool or Cold.
func tierOf(props container.BlobProperties) lake.Tier {
	tier, err := ParseTier(string(value(props.AccessTier)))
	if err != nil || tier == lake.Hot {
		return lake.DefaultTier
	}
	return tier
}
