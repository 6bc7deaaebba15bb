{-# OPTIONS_GHC -fobject-code -O0 #-}
-- Runs the programs of a batch in forked processes, so that a crash costs no second compilation.
module Serve (Case (..), serve) where

import Control.Monad
import Data.List (mapAccumL)
import Support
import System.Exit
import System.Mem
import System.Posix

data Case = Case Weather (Env -> Seen)

-- Unlike exit, this does not shut the compiler's runtime down, which takes a collection.
foreign import ccall unsafe "_exit" exitAtOnce :: Int -> IO ()

-- The programs of one group share a process, until one of them dies.
serve :: [[Case]] -> IO ()
serve groups = do
  forked $ do
    -- The compiler's threads are gone here, so this frees its heap and makes later forks and
    -- collections cheap.
    performMajorGC
    mapM_ runGroup (snd (mapAccumL (mapAccumL (\n it -> (n + 1, (n, it)))) 0 groups))
  times <- getProcessTimes
  ticksPerSecond <- getSysVar ClockTick
  let ticks = sum [fromEnum (part times) | part <- [userTime, systemTime, childUserTime, childSystemTime]]
  say ("milliseconds " ++ show (toInteger ticks * 1000 `div` ticksPerSecond))

runGroup :: [(Int, Case)] -> IO ()
runGroup group = do
  status <- forked (limitTime >> mapM_ run group)
  case (status, group) of
    (Just (Exited ExitSuccess), _) -> return ()
    (Just (Terminated signal _), [_]) | signal == sigXCPU -> say "\nstalled"
    (Just (Terminated signal _), [_]) -> say ("\nsignal " ++ show signal)
    (_, [_]) -> return ()
    _ -> mapM_ (runGroup . pure) group
  where
    run (number, Case weather program) = say ("case " ++ show number) >> check weather program >> say "done"
    limitTime = do
      limits <- getResourceLimit ResourceCPUTime
      setResourceLimit ResourceCPUTime limits {softLimit = ResourceLimit 3}

forked :: IO () -> IO (Maybe ProcessStatus)
forked action = forkProcess (action >> exitAtOnce 0) >>= getProcessStatus True False
