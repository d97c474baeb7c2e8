#include "device/supplies.h"

static void consider(pt_system *system, const char *folder, void *context) {
    pt_supplies *supplies = context;
    // Such as a mouse's battery.
    if (pt_system_text_is(system, folder, "scope", "Device"))
        return;
    if (pt_system_text_is(system, folder, "type", "Battery")) {
        // A laptop with two batteries drains one at a time.
        const char *chosen = supplies->battery.text;
        if (!chosen[0] || (!pt_system_text_is(system, chosen, "status", "Discharging") &&
                           pt_system_text_is(system, folder, "status", "Discharging")))
            supplies->battery = pt_system_format("%s", folder);
    } else if (pt_system_number(system, folder, "online") > 0) {
        supplies->charger_online |= !pt_system_text_is(system, folder, "type", "Unknown") &&
                                    !pt_system_text_is(system, folder, "type", "BMS");
    }
}

pt_supplies pt_supplies_find(pt_system *system) {
    pt_supplies supplies = {0};
    pt_system_visit(system, PT_SUPPLY_FOLDER, consider, &supplies);
    // Android's own name for it, which may be readable when the list is not.
    if (pt_system_number(system, PT_PHONE_BATTERY, "capacity") >= 0)
        supplies.battery = pt_system_format(PT_PHONE_BATTERY);
    return supplies;
}
