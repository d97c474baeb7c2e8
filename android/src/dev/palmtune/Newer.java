package dev.palmtune;

import android.Manifest;
import android.app.Activity;
import android.os.Build;
import android.os.PowerManager;

/** Every use of what Android 9 lacks, each behind its check. */
final class Newer {
    private Newer() {}

    static Integer thermalStatus(PowerManager power) {
        return Build.VERSION.SDK_INT >= 29 ? power.getCurrentThermalStatus() : null;
    }

    static String chip() {
        return Build.VERSION.SDK_INT >= 31 && !Build.UNKNOWN.equals(Build.SOC_MODEL)
            ? Build.SOC_MANUFACTURER + " " + Build.SOC_MODEL
            : null;
    }

    /** Android shows nothing once the user has allowed them, or has refused twice. */
    static void askForNotifications(Activity activity) {
        if (Build.VERSION.SDK_INT >= 33)
            activity.requestPermissions(new String[] {Manifest.permission.POST_NOTIFICATIONS}, 0);
    }
}
