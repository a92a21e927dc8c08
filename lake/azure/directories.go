package azure

import (
	"context"
	"path"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azdatalake/directory"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azdatalake/file"

	"github.com/lakearchive/lakearchive/lake/partition"
)

// directories makes and removes the directories of a hierarchical account.
type directories struct {
	client  *client
	account *account
}

// make creates key and its parents, and leaves one that exists as it is.
func (d directories) make(ctx context.Context, key string) error {
	_, err := d.client.paths.NewDirectoryClient(key).Create(ctx, &directory.CreateOptions{
		AccessConditions: &directory.AccessConditions{
			ModifiedAccessConditions: &directory.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)},
		},
	})
	if isConflict(err) {
		return nil
	}
	return err
}

// removeIfEmpty leaves a file of that name, and a directory that holds anything.
func (d directories) removeIfEmpty(ctx context.Context, folder string) error {
	key, err := d.client.key(folder)
	if err != nil {
		return err
	}
	hierarchical, err := d.account.isHierarchical(ctx)
	if err == nil && !hierarchical && partition.IsFolder(path.Base(folder)) {
		return d.removeMarker(ctx, key)
	}
	if err != nil || !hierarchical || !canRename(key) {
		return err
	}
	// The call that deletes an empty directory would delete a file as well.
	now, err := d.client.blobs.NewBlobClient(key).GetProperties(ctx, nil)
	if isMissing(err) || err == nil && !isFolder(now.Metadata) {
		return nil
	} else if err != nil {
		return err
	}
	// The file client, because the directory client always deletes recursively.
	_, err = d.client.paths.NewFileClient(key).Delete(ctx, &file.DeleteOptions{
		AccessConditions: &file.AccessConditions{ModifiedAccessConditions: &file.ModifiedAccessConditions{IfMatch: now.ETag}},
	})
	switch {
	case isMissing(err), isConflict(err), hasCode(err, "DirectoryNotEmpty"):
		return nil
	case ctx.Err() == nil && d.account.pathsAreClosed(err):
		// An empty directory is no reason to fail a run that Blob calls can serve.
		d.account.pathsFailed.Store(true)
		return nil
	}
	return err
}

// removeMarker deletes the empty blob that Hadoop's driver writes for a folder of a
// flat account, if nothing lies in the folder.
func (d directories) removeMarker(ctx context.Context, key string) error {
	marker := d.client.blobs.NewBlobClient(key)
	now, err := marker.GetProperties(ctx, nil)
	if isMissing(err) || err == nil && (!isFolder(now.Metadata) || value(now.ContentLength) > 0) {
		return nil
	} else if err != nil {
		return err
	}
	page, err := d.client.blobs.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: new(key + "/"), MaxResults: new(int32(1))}).NextPage(ctx)
	if err != nil || len(value(page.Segment).BlobItems) > 0 || value(page.NextMarker) != "" {
		return err
	}
	_, err = marker.Delete(ctx, &blob.DeleteOptions{
		AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfMatch: now.ETag}},
	})
	if isMissing(err) || isConflict(err) {
		return nil
	}
	return err
}

// Prune implements lake.Store. A flat account has no folders, but may have markers
// for them. Only those of partitions are looked for, since their names hold values.
func (s *Store) Prune(ctx context.Context, folder string) error {
	if folder == "" {
		return nil
	}
	return s.client.explain("remove folder", folder, s.directories.removeIfEmpty(ctx, folder))
}
