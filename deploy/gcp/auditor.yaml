title: holdfast auditor
description: Read a holdfast archive.
stage: GA
includedPermissions:
  - storage.buckets.get
  - storage.objects.get
  - storage.objects.list
