# What the clouds' setup.sh scripts share. It reads their first two arguments,
# the bucket and the retention. Plain bash, since MinIO's image has no sed.
set -euo pipefail
cd "$(dirname "$0")"

bucket=$1
if [[ $2 =~ ^([1-9][0-9]{0,2})y$ ]]; then
  # Never earlier than the signed date, whatever the leap years: a pack that is
  # hidden before its time fails verification.
  days=$((BASH_REMATCH[1] * 366 + 7))
elif [[ $2 == forever ]]; then
  days=
else
  echo "$0: the retention must be years, such as 7y, or forever; got \"$2\"" >&2
  exit 2
fi

# render FILE prints a template with its placeholders filled in.
render() {
  local text
  text=$(<"$1")
  text=${text//SCOPE/${scope-}}
  text=${text//\"DAYS\"/$days}
  printf '%s\n' "${text//BUCKET/$bucket}"
}
