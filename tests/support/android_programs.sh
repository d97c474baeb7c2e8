#!/bin/sh
# Stands in for Android's own programs, by the name that it is called. It prints what they print in
# Android 14, of a phone whose state is the files in /state.
name=${0##*/}
echo "$name $*" >>/state/calls

value() {
    cat "/state/$1" 2>/dev/null || echo "$2"
}

# Uses up the first line of a file, for a value that changes from one reading to the next.
next_value() {
    line=$(head -n 1 "/state/$1" 2>/dev/null)
    sed -i 1d "/state/$1" 2>/dev/null
    echo "${line:-$2}"
}

dump_battery() {
    echo "Current Battery Service state:"
    [ ! -e /state/frozen ] || echo "  (UPDATES STOPPED -- use 'reset' to restart)"
    cat <<END
  AC powered: false
  USB powered: $(value plugged true)
  Wireless powered: false
  Dock powered: false
  Max charging current: 500000
  Max charging voltage: 5000000
  Charge counter: 3612000
  status: 2
  health: 2
  present: true
  level: $(value level 80)
  scale: 100
  voltage: 4187
  temperature: 312
  technology: Li-ion
END
}

dump_heat() {
    cat <<END
IsStatusOverride: false
Thermal Status: $(next_value heat 0)
Cached temperatures:
	Temperature{mValue=88.0, mType=0, mName=BIG, mStatus=0}
HAL Ready: true
Current temperatures from HAL:
	Temperature{mValue=4187.0, mType=6, mName=vbat, mStatus=0}
	Temperature{mValue=41.5, mType=0, mName=BIG, mStatus=0}
	Temperature{mValue=NaN, mType=0, mName=MID, mStatus=0}
	Temperature{mValue=39.0, mType=0, mName=LITTLE, mStatus=0}
Current cooling devices from HAL:
	CoolingDevice{mValue=0, mType=2, mName=thermal-cpufreq-0}
END
}

dump_app() {
    [ -e /state/started ] || { echo "No services match: dev.palmtune/.ProgramService" && return; }
    echo "SERVICE dev.palmtune/.ProgramService 5d1c2f8 pid=4242 user=0"
    echo "  Client:"
    echo "    palmtune-focus $(next_value focus true)"
    echo "    palmtune-link $(value link)"
}

refuse_if_guarded() {
    [ -e /state/guarded ] || return 0
    echo "java.lang.SecurityException: Permission denial: writing to settings" >&2
    exit 255
}

case "$name $*" in
getprop*) value "properties/$1" ;;
"dumpsys battery") dump_battery ;;
"dumpsys thermalservice") dump_heat ;;
"dumpsys power") printf 'Power Manager State:\n  mDirty=0x0\n  mWakefulness=%s\n' "$(value screen)" ;;
"dumpsys activity service dev.palmtune/.ProgramService link") dump_app ;;
"input keyevent KEYCODE_WAKEUP") echo Awake >/state/screen ;;
"settings get "*) value "settings/$2.$3" null ;;
"settings put "*) refuse_if_guarded && echo "$4" >"/state/settings/$2.$3" ;;
"settings delete "*) rm "/state/settings/$2.$3" && echo "Deleted 1 rows" ;;
"cmd connectivity airplane-mode enable") echo 1 >/state/settings/global.airplane_mode_on ;;
"cmd connectivity airplane-mode disable") echo 0 >/state/settings/global.airplane_mode_on ;;
"pm path dev.palmtune") [ -e /state/base.apk ] && echo package:/state/base.apk ;;
"pm install -r "*) cp "$3" /state/base.apk && echo Success ;;
"am start -W -n dev.palmtune/.ConsoleActivity") touch /state/started && echo "Status: ok" ;;
*) echo "$name: not known: $*" >&2 && exit 255 ;;
esac
