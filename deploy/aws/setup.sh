#!/usr/bin/env bash
# Creates a locked S3 bucket, and an IAM policy for each role. Attach those to your own roles.
[[ $# == 3 ]] || { echo "usage: $0 BUCKET 7y|forever REGION" >&2; exit 2; }
. "$(dirname "$0")/../bucket.sh"
export AWS_REGION=$3

# us-east-1 refuses its own name as a location.
[[ $3 == us-east-1 ]] || location=(--create-bucket-configuration "LocationConstraint=$3")
aws s3api create-bucket --bucket "$bucket" --object-lock-enabled-for-bucket ${location+"${location[@]}"}
aws s3api put-bucket-policy --bucket "$bucket" --policy "$(render bucket-policy.json)"
if [[ $days ]]; then
  aws s3api put-bucket-lifecycle-configuration --bucket "$bucket" --lifecycle-configuration "$(render lifecycle.json)"
fi
for role in writer custodian auditor; do
  aws iam create-policy --policy-name "$bucket-$role" --policy-document "$(render "$role.json")"
done
