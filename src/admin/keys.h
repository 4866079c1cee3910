// The admin API's routes for the keys in the database.
#pragma once

#include "admin/resources.h"

namespace reckon::admin {

request::Answer list_keys(ResourceCall& call);
request::Answer create_key(ResourceCall& call);
request::Answer rotate_key(ResourceCall& call);
request::Answer expire_key(ResourceCall& call);
request::Answer revoke_key(ResourceCall& call);

}  // namespace reckon::admin
