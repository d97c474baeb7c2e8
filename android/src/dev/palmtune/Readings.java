package dev.palmtune;

import android.app.ActivityManager;
import android.content.Context;
import android.content.Intent;
import android.content.IntentFilter;
import android.os.BatteryManager;
import android.os.PowerManager;
import java.util.List;
import org.json.JSONException;
import org.json.JSONObject;

/** Android's readings, as they are. The program works out their units and their meaning. */
final class Readings {
    private static final List<String> EXTRAS = List.of(BatteryManager.EXTRA_PLUGGED,
        BatteryManager.EXTRA_LEVEL, BatteryManager.EXTRA_SCALE, BatteryManager.EXTRA_TEMPERATURE,
        BatteryManager.EXTRA_VOLTAGE);

    private Readings() {}

    static JSONObject battery(Context context) throws JSONException {
        JSONObject battery = new JSONObject();
        Intent latest =
            context.registerReceiver(null, new IntentFilter(Intent.ACTION_BATTERY_CHANGED));
        for (String name : EXTRAS)
            if (latest != null && latest.hasExtra(name))
                battery.put(name, latest.getIntExtra(name, 0));
        BatteryManager gauge = context.getSystemService(BatteryManager.class);
        PowerManager power = context.getSystemService(PowerManager.class);
        return battery
            .put("current", gauge.getIntProperty(BatteryManager.BATTERY_PROPERTY_CURRENT_NOW))
            .put("thermal_status", Newer.thermalStatus(power));
    }

    static JSONObject memory(Context context) throws JSONException {
        ActivityManager.MemoryInfo memory = new ActivityManager.MemoryInfo();
        context.getSystemService(ActivityManager.class).getMemoryInfo(memory);
        return new JSONObject().put("low", memory.lowMemory);
    }

    static JSONObject chip() throws JSONException {
        return new JSONObject().put("name", Newer.chip());
    }
}
