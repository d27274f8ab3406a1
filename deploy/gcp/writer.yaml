title: holdfast writer
description: Add locked objects to a holdfast archive.
stage: GA
includedPermissions:
  - storage.buckets.get
  - storage.objects.get
  - storage.objects.list
  - storage.objects.create
  - storage.objects.setRetention
