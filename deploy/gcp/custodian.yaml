title: holdfast custodian
description: Add to a holdfast archive, extend its locks, and place and release holds.
stage: GA
includedPermissions:
  - storage.buckets.get
  - storage.objects.get
  - storage.objects.list
  - storage.objects.create
  - storage.objects.setRetention
  - storage.objects.update
